"""Replies become a prediction."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from recommender.domain.documents import FLAG_NOTICE, Advice, Document, Reply, Span, Triaged
from recommender.errors import shorten
from recommender.platforms.label_studio.config import Condition, Control, LabellingConfig
from recommender.platforms.label_studio.values import places_in, write_labels

Result = dict[str, Any]
Chosen = Mapping[str, set[str]]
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
    shown = _visible(config, replies)
    if not (shown or notice):
        return []
    results = write_results(config, document, {control.name: replies[control.name] for control in shown}, {})
    lines = [line for control in shown for line in _lines(config, control, document, replies[control.name])]
    score = math.prod(_score(control, replies[control.name]) for control in shown) if shown else 0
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
    shown = {control.name: replies[control.name] for control in _visible(config, replies)}
    meta = {"meta": {"text": [note]}} if config.submits_explanation else {}
    results = [one | meta for one in write_results(config, document, shown, {})]
    return results + ([_result(config.explanation, {"text": [note]})] if config.explanation else [])


def write_results(
    config: LabellingConfig, document: Document, replies: Mapping[str, Reply], drawn: RegionIds
) -> list[Result]:
    """Return the results for the controls with a reply.

    Relations may also lead to the regions that a person has `drawn`.
    """
    places = {name: places_in(source, document) for name, source in config.sources.items()}
    results: list[Result] = []
    ids: dict[tuple[str, Span], str] = {}
    held: defaultdict[tuple[str, Span], dict[str, set[str]]] = defaultdict(dict)
    for number, control in enumerate(config.controls):
        advice = replies[control.name].advice if control.name in replies else ()
        if control.kind == "relation":
            results += _relations(control, advice, {**drawn, **ids})
            continue
        for one in advice:
            groups = [one.labels] if control.several else [[label] for label in one.labels]
            # The editor submits a result's `meta`, even after a correction.
            meta = {"meta": {"text": [one.explanation]}} if config.submits_explanation else {}
            extras = {"score": one.score, **meta}
            if one.span is None:
                results.append(_result(control, write_labels(control, groups[0]), **extras))
                continue
            region, place = (control.to_name, one.span), places[control.to_name].write(one.span)
            if control.kind == "span":
                # A region has one label of a single-choice control, so stacked labels are regions of their own.
                for stacked, labels in enumerate(groups):
                    key = f"r{number}-{one.span[0]}-{one.span[1]}-{stacked}"
                    results.append(_result(control, place | write_labels(control, labels), id=key, **extras))
                    ids.setdefault(region, key)
                held[region][control.name] = _spellings(control, one.labels)
                continue
            if control.type == "textarea" and region not in ids and region not in drawn:
                # A word that is pointed out needs a region to carry its replacement.
                host = next(c for c in config.controls if (c.kind, c.to_name) == ("span", control.to_name))
                names = [label.value for label in host.labels[:1]]
                ids[region] = f"r{number}-{one.span[0]}-{one.span[1]}"
                results.append(_result(host, place | write_labels(host, names), id=ids[region]))
                held[region][host.name] = _spellings(host, names)
            if region in ids and all(_holds(condition, held[region]) for condition in control.region_conditions):
                results.append(_result(control, place | write_labels(control, groups[0]), id=ids[region]))
    return results


def _relations(control: Control, advice: Sequence[Advice], ids: RegionIds) -> Iterator[Result]:
    by_ends = {(one.span, one.to): one.labels for one in advice if one.span and one.to}
    for (span, to), labels in by_ends.items():
        start, end = ids.get((control.to_name, span)), ids.get((control.to_name, to))
        is_mutual = set(by_ends.get((to, span), ())) == set(labels)
        if start and end and not (is_mutual and to < span):
            ends = {"from_id": start, "to_id": end, "direction": "bi" if is_mutual else "right"}
            yield {"type": "relation", **ends, "labels": [label for label in labels if label]}


def _lines(config: LabellingConfig, control: Control, document: Document, reply: Reply) -> Iterator[str]:
    text = document.texts[config.sources[control.to_name].field] if control.kind != "text" else ""
    start = f"{control.name}: " if len(config.controls) > 1 else ""
    if doubtful := [f"“{shorten(text[slice(*one.span)], 40)}”" for one in reply.advice if one.flagged and one.span]:
        yield f"{start}Check the tags of {shorten(', '.join(doubtful), 400)}."
    for one in sorted(reply.advice, key=lambda one: -one.error)[:_EXPLAINED]:
        places = " → ".join(f"“{shorten(text[slice(*span)], 40)}”" for span in (one.span, one.to) if span)
        explanation = one.explanation.removeprefix(FLAG_NOTICE).lstrip()
        yield f"{start}{places}: {explanation}" if places else start + explanation


def _score(control: Control, reply: Reply) -> float:
    """Return how likely the suggestion needs no correction.

    For a set of labels, the share of it that is expected to hold.
    """
    if control.kind != "text":
        return math.exp(-reply.risk)
    return reply.advice[0].score if reply.advice and not control.several else 1 - reply.risk


def _visible(config: LabellingConfig, replies: Mapping[str, Reply]) -> list[Control]:
    """Return the controls that would be shown. A choice in a hidden one would be submitted unseen, and then learnt."""
    shown = [control for control in config.controls if control.name in replies]
    while True:
        chosen = {
            control.name: _spellings(control, advice.labels)
            for control in shown
            for advice in replies[control.name].advice
            if control.kind == "text"
        }
        kept = [control for control in shown if all(_holds(condition, chosen) for condition in control.conditions)]
        if len(kept) == len(shown):
            return shown
        shown = kept


def _spellings(control: Control, values: Iterable[str]) -> set[str]:
    chosen = set(values)
    return chosen.union(label.name for label in control.labels if label.value in chosen)


def _holds(condition: Condition, chosen: Chosen) -> bool:
    watched = [spellings for name, spellings in chosen.items() if condition.control in (None, name)]
    return any(not condition.values or spellings & condition.values for spellings in watched) == condition.selected


def _result(control: Control, value: dict[str, Any], **extras: Any) -> Result:
    return {"from_name": control.name, "to_name": control.to_name, "type": control.type, "value": value, **extras}
