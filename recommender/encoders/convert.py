"""Downloads a checkpoint and writes its tokenizer and an 8-bit `model.onnx` into a folder. Run as a program."""

import json
import logging
import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import snapshot_download
from onnxruntime.quantization import quantize_dynamic
from safetensors.numpy import load_file
from sentencepiece import SentencePieceProcessor
from transformers import AutoModel, AutoTokenizer
from transformers.utils.logging import disable_progress_bar

from recommender.encoders import tokens
from recommender.encoders.catalogue import Checkpoint
from recommender.encoders.prepared import write_checksums

_SENTENCEPIECE = "sentencepiece.bpe.model"


class _Layers(torch.nn.Module):
    """Token ids of one text to its token vectors at the chosen depths: (depths, tokens, width)."""

    def __init__(self, model: torch.nn.Module, depths: tuple[float, ...]) -> None:
        super().__init__()
        self.model, self.depths = model, depths

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        layers = self.model(input_ids=ids, output_hidden_states=True).hidden_states
        return torch.cat([layers[round(depth * (len(layers) - 1))] for depth in self.depths])


def convert(checkpoint: Checkpoint, folder: Path) -> None:
    source = checkpoint.name
    if not Path(source).is_dir():
        patterns = ["*.json", "model*.safetensors", _SENTENCEPIECE]
        source = snapshot_download(source, revision=checkpoint.revision, allow_patterns=patterns, ignore_patterns="*/*")
    print(f"Converting {checkpoint.name} for this machine. This happens once.", file=sys.stderr)
    disable_progress_bar()  # type: ignore[no-untyped-call]
    model = AutoModel.from_pretrained(source, attn_implementation="eager", dtype=torch.float32, use_safetensors=True)
    program = torch.onnx.export(
        _Layers(model, checkpoint.depths).eval(),
        (torch.ones(1, 8, dtype=torch.long),),
        input_names=["ids"],
        dynamic_shapes=({1: "tokens"},),
        verbose=False,
    )
    if program is None:
        raise RuntimeError("torch.onnx.export returned no model")
    graph = program.model_proto
    # The quantiser infers shapes again, and stops where they differ in form from the exporter's.
    del graph.graph.value_info[:]

    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir()
        _save_tokenizer(Path(source), draft, checkpoint.prefix)
        if any(name.endswith("ForQuestionAnswering") for name in model.config.architectures or ()):
            weights = load_file(Path(source, "model.safetensors"))
            np.save(draft / tokens.ANSWER_HEAD, weights["qa_outputs.weight"])
        # Without `reduce_range`, processors that lack VNNI overflow.
        quantize_dynamic(graph, draft / "model.onnx", ["MatMul", "Gather"], per_channel=True, reduce_range=True)
        write_checksums(draft)
        # File by file, since the folder may be a damaged one, or another process may be making it too.
        if folder.is_dir():
            for path in draft.iterdir():
                path.replace(folder / path.name)
        else:
            draft.rename(folder)


def _save_tokenizer(source: Path, folder: Path, prefix: str) -> None:
    tokenizer = AutoTokenizer.from_pretrained(source)
    np.save(folder / tokens.FRAME, tokenizer(prefix.strip())["input_ids"])
    if (source / _SENTENCEPIECE).exists():
        pieces = SentencePieceProcessor(model_file=str(shutil.copy(source / _SENTENCEPIECE, folder / tokens.PIECES)))
        np.save(folder / tokens.PIECE_IDS, tokenizer.convert_tokens_to_ids(pieces.id_to_piece([*range(len(pieces))])))
    else:
        tokenizer.backend_tokenizer.save(str(folder / tokens.TOKENIZER))


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    wanted = Checkpoint(**json.loads(sys.argv[1]))
    try:
        convert(wanted, Path(sys.argv[2]))
    except Exception as error:
        sys.exit(f"{wanted.name}: {type(error).__name__}: {error}")
