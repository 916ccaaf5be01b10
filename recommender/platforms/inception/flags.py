"""Turns flagged advice into suggestions of the flag itself, for a feature or layer that stores it."""

from collections.abc import Sequence
from dataclasses import replace

from recommender.domain.documents import FLAG, Advice, Document, Entry, Option, Span
from recommender.errors import UnsupportedError
from recommender.platforms.inception import messages
from recommender.platforms.inception.features import HOST, Feature
from recommender.tasks.reading import hull


def flags_for(entry: Entry, flag: Feature, metadata: messages.Metadata, advice: Sequence[Advice]) -> list[Advice]:
    """Return the flags that have not been accepted yet, where the flag's own layer can hold them."""
    accepted = {(mark.span, mark.to) for mark in entry.marks if mark.target == flag.key and mark.labels}
    flags = {}
    for one in (one for one in advice if one.flagged):
        span, to = one.span or entry.document.extent, one.to
        if HOST not in flag.ends:
            span, to = _anchored(hull(span, to), entry.document, metadata), None
        if (span, to) not in accepted:
            options = (Option(FLAG, round(one.error, 4), one.explanation),)
            flags[span, to] = replace(one, span=span, to=to, options=options, chosen=1)
    return list(flags.values())


def _anchored(span: Span, document: Document, metadata: messages.Metadata) -> Span:
    """Return a span that covers whole sentences, or one token, if the layer needs that. INCEpTION drops any other."""
    if metadata.anchoring_mode == "singleToken" and not document.tokens:
        raise UnsupportedError(
            "The flag covers more than a token. Use a span layer that is not limited to single tokens."
        )
    anchors = {"sentences": document.sentences, "singleToken": document.tokens}.get(metadata.anchoring_mode, ())
    touched = [(start, end) for start, end in anchors if start < span[1] and end > span[0]] or [span]
    return touched[0] if metadata.anchoring_mode == "singleToken" else (touched[0][0], touched[-1][1])
