"""Writes a downloaded model's tokenizer into a folder, and its graph into an ONNX file. Run as a program."""

import json
import logging
import shutil
import sys
import warnings
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file
from sentencepiece import SentencePieceProcessor
from transformers import AutoModel, AutoTokenizer
from transformers.utils.logging import disable_progress_bar

from recommender.encoders import tokens
from recommender.encoders.adapters import Adapted
from recommender.encoders.catalogue import Checkpoint


class _Layers(torch.nn.Module):
    """Token ids of one text to its token vectors at the chosen depths: (depths, tokens, width)."""

    def __init__(self, model: torch.nn.Module, depths: tuple[float, ...]) -> None:
        super().__init__()
        self.model, self.depths = model, depths

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        layers = self.model(input_ids=ids, output_hidden_states=True).hidden_states
        return torch.cat([layers[round(depth * (len(layers) - 1))] for depth in self.depths])


class _Table(torch.nn.Module):
    """A vocabulary's vectors in 8 bits. The quantiser would hold several copies of them, which may be 800 MB each."""

    def __init__(self, vectors: torch.Tensor) -> None:
        super().__init__()
        self.steps = torch.nn.Buffer(torch.linalg.vector_norm(vectors, torch.inf, 1, True) / 127 + 1e-9)
        self.rows = torch.nn.Buffer(torch.empty_like(vectors, dtype=torch.int8))
        for some in (slice(start, start + 4096) for start in range(0, len(vectors), 4096)):
            self.rows[some] = (vectors[some] / self.steps[some]).round()

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return self.rows[ids] * self.steps[ids]


@torch.no_grad()
def export(checkpoint: Checkpoint, source: Path, folder: Path, exported: Path) -> None:
    disable_progress_bar()  # type: ignore[no-untyped-call]
    model = AutoModel.from_pretrained(source, attn_implementation="eager", dtype=torch.float32, use_safetensors=True)
    _save_tokenizer(source, folder, checkpoint.prefix)
    if any(name.endswith("ForQuestionAnswering") for name in model.config.architectures or ()):
        np.save(folder / tokens.ANSWER_HEAD, load_file(source / "model.safetensors")["qa_outputs.weight"])
    inputs = {"ids": torch.ones(1, 8, dtype=torch.long)}
    wrapped: torch.nn.Module = _Layers(model, checkpoint.depths)
    if checkpoint.adapted_layers:
        model.save_pretrained(folder)
        wrapped = adapted = Adapted(model, checkpoint.adapted_layers)
        inputs["adapter"] = adapted.neutral_adapter(torch.Generator())
    if type(table := model.get_input_embeddings()) is torch.nn.Embedding:
        model.set_input_embeddings(_Table(table.weight))
    del table
    shapes = [{1: "tokens"}, None][: len(inputs)]
    program = torch.onnx.export(
        wrapped.eval(), (*inputs.values(),), input_names=[*inputs], dynamic_shapes=shapes, verbose=False
    )
    if program is None:
        raise RuntimeError("torch.onnx.export returned no model")
    # The quantiser infers shapes again, and stops where they differ in form from the exporter's.
    for value in (value for node in program.model.graph for value in node.outputs if not value.is_graph_output()):
        value.shape = value.type = None
    for value in program.model.graph.initializers.values():
        value.shape = value.type = None
    program.save(exported, external_data=True)


def _save_tokenizer(source: Path, folder: Path, prefix: str) -> None:
    tokenizer = AutoTokenizer.from_pretrained(source)
    np.save(folder / tokens.FRAME, tokenizer(prefix.strip())["input_ids"])
    # A pair of one word each shows what stands between its texts.
    single, pair = tokenizer("a")["input_ids"], tokenizer("a", "a")["input_ids"]
    np.save(folder / tokens.SEPARATOR, pair[len(single) - 1 : 1 - len(single)])
    if (source / tokens.SENTENCEPIECE).exists():
        pieces = SentencePieceProcessor(
            model_file=str(shutil.copy(source / tokens.SENTENCEPIECE, folder / tokens.PIECES))
        )
        np.save(folder / tokens.PIECE_IDS, tokenizer.convert_tokens_to_ids(pieces.id_to_piece([*range(len(pieces))])))
    else:
        tokenizer.backend_tokenizer.save(str(folder / tokens.TOKENIZER))


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    wanted = Checkpoint(**json.loads(sys.argv[1]))
    try:
        export(wanted, *map(Path, sys.argv[2:]))
    except Exception as error:
        sys.exit(f"{wanted.name}: {type(error).__name__}: {error}")
