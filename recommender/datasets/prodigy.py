"""Prodigy's records. Only what a person has accepted is true. A rejection says only that one thing is not."""

from collections.abc import Iterator
from typing import Any

from recommender.datasets.dataset import Dataset, choose_target
from recommender.datasets.format import Format, LabelledFile
from recommender.datasets.records import UNFINISHED, dataset_of
from recommender.files.objects import Placed

_ANSWERS = ("accept", "reject", "ignore")
_WHY = {"reject": "they were rejected", "ignore": "they were ignored", "": "they have no answer"}
# These screens ask whether one suggested span is right, and not whether the text has any others.
_BINARY_VIEWS = ("ner", "pos", "spans", "dep")


def _recognises(file: LabelledFile) -> bool:
    answers = [_answer(one) for one in file.first_objects if "answer" in one]
    return bool(answers) and all(answer in _ANSWERS for answer in answers) and file.options.label != "answer"


def _answer(record: dict[str, Any]) -> str:
    return str(record.get("answer") or "").strip().lower()


def _read(file: LabelledFile) -> Dataset:
    used, labels = set[str](), set[str]()
    for _, one in file.objects():
        used.update(key for key in ("accept", "label", "spans", "relations") if one.get(key) not in (None, []))
        labels.add(str(one.get("label")))
    # A label beside choices or spans is their heading, and relations come with their spans.
    kinds: list[str] = [key for key in ("accept", "relations", "spans") if key in used] or [*used]
    kinds = kinds if file.options.label or "relations" not in kinds else [key for key in kinds if key != "spans"]
    kind, text = choose_target(kinds, file.options.label, file.path.name), next(iter(file.options.texts), "text")

    def records() -> Iterator[Placed]:
        for place, one in file.objects():
            if isinstance(one.get(text), str) and not one[text].strip() and not one.get("spans"):
                file.skipped["their text is empty"] += 1
            # With a single label in question, a rejection gives the whole answer.
            elif (answer := _answer(one)) == "accept" or (answer, kind, len(labels)) == ("reject", "label", 1):
                yield place, {"text": one.get(text), **_decision(one, kind)}
            else:
                file.skipped[_WHY.get(answer, _WHY[""])] += 1

    return dataset_of(records if kind != "label" else lambda: _merged(records()))


def _decision(one: dict[str, Any], kind: str) -> dict[str, Any]:
    if kind == "label":
        return {"labels": [one.get("label")] if _answer(one) == "accept" else []}
    if kind == "accept":
        names = {
            o.get("id"): o.get("text")
            for o in one.get("options", ())
            if isinstance(o, dict) and isinstance(o.get("id"), int)
        }
        return {"labels": [names.get(key) or key if isinstance(key, int) else key for key in one.get("accept") or ()]}
    spans = [span for span in one.get("spans") or () if not isinstance(span, dict) or _answer(span) in ("", "accept")]
    values = {"spans": spans, "tokens": one.get("tokens"), UNFINISHED: _is_binary(one)}
    if kind == "relations":
        ends = ([r.get(key) or {} for key in ("head_span", "child_span")] for r in one.get("relations") or ())
        places = ([(end.get("start"), end.get("end")) for end in some] for some in ends)
        values["relations"] = [
            [*pair, r.get("label")] for pair, r in zip(places, one.get("relations") or (), strict=True)
        ]
    return {key: value for key, value in values.items() if value or key != UNFINISHED}


def _is_binary(one: dict[str, Any]) -> bool:
    """Early versions do not name their screen. The manual ones have always added tokens, and a model a score."""
    if one.get("_view_id"):
        return one["_view_id"] in _BINARY_VIEWS
    return "tokens" not in one and any(isinstance(span, dict) and "score" in span for span in one.get("spans") or ())


def _merged(records: Iterator[Placed]) -> Iterator[Placed]:
    """Join the answers on one text, which Prodigy asks about once for each label."""
    by_text: dict[str, Placed] = {}
    for place, values in records:
        if (held := by_text.setdefault(str(values["text"]), (place, values))[1]) is not values:
            held["labels"] += values["labels"]
    return iter(by_text.values())


FORMATS = (Format("Prodigy", _recognises, _read),)
