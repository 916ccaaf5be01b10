"""Replies become a prediction."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from recommender.domain.documents import FLAG_NOTICE, Advice, Document, Reply, Span, Triaged
from recommender.errors import shorten
from recommender.platforms.label_studio.config import LabellingConfig
from recommender.platforms.label_studio.control import Control
from recommender.platforms.label_studio.places import Places
from recommender.platforms.label_studio.tasks import items_in
from recommender.platforms.label_studio.values import write_labels, write_ranking
from recommender.platforms.label_studio.visibility import holds, shown_of, spellings
from recommender.tasks.scoring import score_of

Result = dict[str, Any]
# By object and span, the id of a region.
RegionIds = Mapping[tuple[str, Span], str]

# Label Studio sorts by score only the predictions that are named like the backend.
TITLE_OF_BACKEND = "Araida"
# Of a task's regions and relations, the explanation field lists this many, the most doubtful first.
_EXPLAINED = 3
# A tab can be sorted by the score, and by nothing else of ours. So in the queue, the score gives a task's place.
_HIGHEST_IN_QUEUE = 0.1
# The id of a flag's result. The tab of the audit finds its tasks by the second.
FLAG_ID, AUDIT_ID = "araida-flag", "araida-audit"


def write_prediction(
    config: LabellingConfig, document: Document, triaged: Triaged, version: str | None = None
) -> dict[str, Any] | list[Any]:
    """Return one task's prediction. An empty list tells Label Studio that there is none.

    A connected project's predictions have no `version`. They are named like the backend, and sort its tabs.
    """
    replies, notice = triaged.replies, triaged.notice
    replies = shown_of(config, replies, document)
    shown = [control for control in config.controls if control.name in replies]
    if not (shown or notice):
        return []
    results = write_results(config, document, replies, {})
    lines = [line for control in shown for line in _lines(config, control, document, replies[control.name])]
    score = math.prod(score_of(replies[one.name], one.kind, several=one.several) for one in shown) if shown else 0
    if notice and version is None:
        score = _HIGHEST_IN_QUEUE / (1 + triaged.priority)
    remarks = write_remarks(config, triaged, lines)
    return {"result": [*results, *remarks], "score": score, "model_version": version or TITLE_OF_BACKEND}


def write_remarks(config: LabellingConfig, triaged: Triaged, lines: Sequence[str]) -> Iterator[Result]:
    """Yield the results that are no labels: the flag, and the notice with some more lines of explanation."""
    if config.flag and triaged.notice:
        key = AUDIT_ID if triaged.is_audit else FLAG_ID
        yield _result(config.flag, {"choices": [config.flag.labels[0].value]}, id=key)
    if config.explanation and (text := [*filter(None, [triaged.notice]), *lines]):
        yield _result(config.explanation, {"text": text}, readonly=True)


def write_machine_labels(
    config: LabellingConfig, document: Document, replies: Mapping[str, Reply], note: str
) -> list[Result]:
    """Return the results of an annotation that says that no person made it.

    Where the explanation is never submitted, the note stands there alone, so that it goes when a person edits them.
    """
    shown = shown_of(config, replies, document)
    meta = {"meta": {"text": [note]}} if config.submits_explanation else {}
    results = [one | meta for one in write_results(config, document, shown, {})]
    return results + ([_result(config.explanation, {"text": [note]})] if config.explanation else [])


def write_results(
    config: LabellingConfig, document: Document, replies: Mapping[str, Reply], drawn: RegionIds
) -> list[Result]:
    """Return the results for the controls with a reply.

    Relations may also lead to the regions that a person has `drawn`.
    """
    places = {name: Places(source, document) for name, source in config.sources.items()}
    results: list[Result] = []
    ids: dict[tuple[str, Span], str] = {}
    held: defaultdict[tuple[str, Span], dict[str, set[str]]] = defaultdict(dict)
    for number, control in enumerate(config.controls):
        advice = replies[control.name].advice if control.name in replies else ()
        if control.kind == "relation":
            results += _relations(control, advice, {**drawn, **ids})
            continue
        if control.kind == "ranking":
            ranking = write_ranking(control, advice, items_in(document, config.field_of(control)))
            results += [_result(control, ranking)] if advice else []
            continue
        for one in _on_offer(advice, control, config, document):
            groups = [one.labels] if control.several else [[label] for label in one.labels]
            # The editor submits a result's `meta`, even after a correction.
            meta = {"meta": {"text": [one.explanation]}} if config.submits_explanation else {}
            extras: dict[str, Any] = {"score": one.score, **meta}
            if one.span is None:
                results.append(_result(control, write_labels(control, groups[0]), **extras))
                continue
            item = places[control.item or control.to_name].number_at(one.span)
            if control.kind == "part":
                results.append(_result(control, write_labels(control, groups[0]), item, **extras))
                continue
            region, place = (control.to_name, one.span), places[control.to_name].write(one.span)
            if control.kind in ("span", "answer"):
                # A region has one label of a single-choice control, so stacked labels are regions of their own.
                for stacked, labels in enumerate(groups):
                    key = f"r{number}-{one.span[0]}-{one.span[1]}-{stacked}"
                    results.append(_result(control, place | write_labels(control, labels), item, id=key, **extras))
                    ids.setdefault(region, key)
                held[region][control.name] = spellings(control, one.labels)
                continue
            if control.type == "textarea" and region not in ids and region not in drawn:
                # A word that is pointed out needs a region to carry its replacement.
                host = next(c for c in config.controls if (c.kind, c.to_name) == ("span", control.to_name))
                names = [label.value for label in host.labels[:1]]
                ids[region] = f"r{number}-{one.span[0]}-{one.span[1]}"
                results.append(_result(host, place | write_labels(host, names), item, id=ids[region]))
                held[region][host.name] = spellings(host, names)
            if region in ids and all(holds(condition, held[region]) for condition in control.region_conditions):
                results.append(_result(control, place | write_labels(control, groups[0]), item, id=ids[region]))
                held[region][control.name] = spellings(control, one.labels)
    return results


def _on_offer(
    advice: Sequence[Advice], control: Control, config: LabellingConfig, document: Document
) -> Iterator[Advice]:
    """Yield the advice whose labels the task offers, where each task brings its own."""
    offered = document.ids.get(config.sources[control.name].field) if control.is_dynamic else None
    return (one for one in advice if offered is None or set(one.labels) <= set(offered))


def _relations(control: Control, advice: Sequence[Advice], ids: RegionIds) -> Iterator[Result]:
    by_ends = {(one.span, one.to): one.labels for one in advice if one.span and one.to}
    for (span, to), labels in by_ends.items():
        start, end = ids.get((control.to_name, span)), ids.get((control.to_name, to))
        is_mutual = set(by_ends.get((to, span), ())) == set(labels)
        if start and end and not (is_mutual and to < span):
            ends = {"from_id": start, "to_id": end, "direction": "bi" if is_mutual else "right"}
            yield {"type": "relation", **ends, "labels": [label for label in labels if label]}


def _lines(config: LabellingConfig, control: Control, document: Document, reply: Reply) -> Iterator[str]:
    text = document.texts[config.field_of(control)] if control.kind != "text" else ""
    start = f"{control.name}: " if len(config.controls) > 1 else ""
    if doubtful := [f"“{shorten(text[slice(*one.span)], 40)}”" for one in reply.advice if one.flagged and one.span]:
        yield f"{start}Check the tags of {shorten(', '.join(doubtful), 400)}."
    for one in sorted(reply.advice, key=lambda one: -one.error)[:_EXPLAINED]:
        places = " → ".join(f"“{shorten(text[slice(*span)], 40)}”" for span in (one.span, one.to) if span)
        explanation = one.explanation.removeprefix(FLAG_NOTICE).lstrip()
        yield f"{start}{places}: {explanation}" if places else start + explanation


def _result(control: Control, value: dict[str, Any], item: int = 0, **extras: Any) -> Result:
    """`item` is the number of the item in a Repeater. Label Studio's validation takes one object for a Pairwise."""
    to_name = control.objects[0] if control.type == "pairwise" else control.to_name
    names = {"from_name": control.numbered(control.name, item), "to_name": control.numbered(to_name, item)}
    return names | {"type": control.type, "value": value, **extras}
