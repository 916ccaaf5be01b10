import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from huggingface_hub import snapshot_download
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from transformers import AutoModel, AutoTokenizer

from recommender.domain.arrays import unit_length
from recommender.encoders.cache import cached
from recommender.encoders.catalogue import CASED, ENGLISH, MULTILINGUAL, Checkpoint
from recommender.encoders.language import encoder_for
from recommender.encoders.prepared import prepare
from recommender.encoders.transformer import Transformer
from recommender.errors import EncoderError
from recommender.store import vectors
from tests.support.tickets import TICKETS

TEXTS = [text for text, _ in TICKETS]


@pytest.mark.parametrize("checkpoint", [*ENGLISH, *MULTILINGUAL], ids=lambda checkpoint: checkpoint.name)
def test_the_converted_model_agrees_with_transformers(checkpoint):
    text = "Grüße! My parcel 📦 has not arrived; 包裹在哪里?"
    source = snapshot_download(
        checkpoint.name,
        revision=checkpoint.revision,
        allow_patterns=["*.json", "model.safetensors"],
        ignore_patterns="*/*",
    )
    tokens = AutoTokenizer.from_pretrained(source)(checkpoint.prefix + text, return_tensors="pt")
    layers = AutoModel.from_pretrained(source)(**tokens, output_hidden_states=True).hidden_states
    for depth, ours in zip(checkpoint.depths, Transformer(checkpoint).encode(text), strict=True):
        theirs = layers[round(depth * (len(layers) - 1))][0].mean(0).detach().numpy()
        assert ours @ theirs / np.linalg.norm(theirs) > 0.98


def test_a_words_vector_is_the_mean_of_its_pieces_and_zero_in_unknown_letters():
    words = ["Grüße", "an", "Wolkenkuckucksheim", "ሰላም", "!"]
    source = snapshot_download(CASED.name, revision=CASED.revision, allow_patterns=["*.json", "model.safetensors"])
    tokens = AutoTokenizer.from_pretrained(source)(words, is_split_into_words=True, return_tensors="pt")
    layer = AutoModel.from_pretrained(source)(**tokens, output_hidden_states=True).hidden_states[8][0].detach().numpy()
    theirs = unit_length(np.array([layer[np.array(tokens.word_ids()) == word].mean(0) for word in range(5)]))
    agreement = (Transformer(CASED).encode_words(words) * theirs).sum(1)
    assert agreement == pytest.approx([1, 1, 1, 0, 1], abs=0.05)


def test_a_vector_does_not_depend_on_its_batch(encoders):
    encoder = encoders.get("english")
    assert np.array_equal(encoder._compute(TEXTS)[3], encoder._compute(TEXTS[3:4])[0])


def test_the_end_of_a_long_text_counts():
    model, opening = Transformer(ENGLISH[0]), "Thank you for reading this far. " * 150
    billing, delivery = (model.encode(opening + (TEXTS[i] + " ") * 40)[0] for i in (0, 1))
    expected = unit_length(model.encode(TEXTS[0])[0] - model.encode(TEXTS[1])[0])
    assert unit_length(billing - delivery) @ expected > 0.5


@pytest.mark.parametrize(
    ("texts", "encoder"),
    [
        (TEXTS, "english"),
        (["Lisbon Portugal", "oak tree", "cello violin", "Oslo Norway", "12345", ""], "english"),
        (["Wo bleibt mein Paket? Es ist noch nicht angekommen."], "multilingual"),
        (["我的包裹还没有到。", "እሽጌ እስካሁን አልደረሰም።", *TEXTS[:3]], "multilingual"),
    ],
)
def test_the_language_chooses_the_encoder(texts, encoder):
    assert encoder_for(texts) == encoder


def test_a_folder_without_a_model_is_a_clear_error(tmp_path):
    with pytest.raises(EncoderError, match="could not be prepared"):
        prepare(Checkpoint(str(tmp_path)))


def test_the_cache_keeps_the_latest_vectors(tmp_path, monkeypatch):
    monkeypatch.setattr(vectors, "_MOST_BYTES", 4)
    cache = vectors.VectorFile(tmp_path / "vectors.db")
    for key in (b"a", b"b", b"c"):
        cache.put({key: key * 2})
    assert cache.get([b"a", b"b", b"c"]) == {b"b": b"bb", b"c": b"cc"}


@pytest.mark.parametrize("damage", ["zeroed weights", "cut short before it had checksums"])
def test_a_damaged_model_is_prepared_again(tmp_path, monkeypatch, damage):
    checkpoint, expected = ENGLISH[1], Transformer(ENGLISH[1]).encode(TEXTS[0])
    folder = shutil.copytree(prepare(checkpoint), tmp_path / prepare(checkpoint).name)
    monkeypatch.setenv("RECOMMENDER_CACHE_DIR", str(tmp_path))
    with (folder / "model.onnx").open("r+b") as model:
        model.seek(5_000_000)
        if damage == "zeroed weights":
            model.write(bytes(100_000))
        else:
            model.truncate()
            (folder / "SHA256SUMS").unlink()
    assert np.allclose(Transformer(checkpoint).encode(TEXTS[0]), expected, atol=1e-3)
    assert (folder / "model.onnx").read_bytes()[5_000_000:5_100_000].strip(b"\0")


@given(arrays(np.float16, st.integers(0, 300), elements=st.floats(-1000, 1000, width=16)))
def test_the_cache_returns_nearly_the_same_numbers_at_every_call(numbers):
    held = {}
    cache = SimpleNamespace(get=lambda keys: dict(held), put=held.update)
    first, again = (cached(cache, "test", {"name": None}, compute)["name"] for compute in (lambda _: [numbers], None))
    assert np.array_equal(first, again)
    assert np.allclose(first, numbers, rtol=2**-7, atol=2**-20)
