"""Trains a learner's strong model, from scratch, and says when that is due."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np

from recommender.domain.arrays import Arrays, Floats, answers_of, multi_hot, to_scores
from recommender.domain.documents import Label
from recommender.domain.idle import give_way
from recommender.domain.limits import FEWEST_TEXTS
from recommender.domain.progress import Progress
from recommender.domain.units import Batch, Example, Labels, Space, StrongEncoder, Unit, digest
from recommender.encoders.excerpts import ExcerptSpace
from recommender.learning.heads import Head
from recommender.learning.snapshot import Header, StrongHeader
from recommender.learning.strong import Strong

# It has no opinion on a label with fewer examples than this.
_FEWEST_OF_A_LABEL = 3
# It is trained again when the labels have grown by this share. A changed label counts as this many new ones.
_GROWTH_TO_FINE_TUNE, _GROWTH_TO_FIT, _GROWTH_ON_REQUEST, _CHANGE_WEIGHT = 0.75, 0.2, 0.02, 10
# A model that has learnt less than this share of the labels says too little about its successor. A trial then learns
# all but this share of the labels, and is judged on the rest.
_FAIR_SHARE, _HELD_BACK, _MOST_JUDGED = 0.45, 0.25, 1000


def can_improve(examples: Sequence[Example]) -> bool:
    """Return whether there is enough to train a strong model on."""
    return len({one.unit.group for one in examples}) >= FEWEST_TEXTS and len(_known(examples)) > 1


def is_due(header: Header, encoder: StrongEncoder, *, on_request: bool) -> bool:
    """Return whether a fit calls for a new strong model. Someone who asks for one wants nearly every label in it."""
    if not header.can_improve or (strong := header.strong) is None:
        return header.can_improve
    growth = _GROWTH_ON_REQUEST if on_request else _GROWTH_TO_FINE_TUNE if encoder.adapted_layers else _GROWTH_TO_FIT
    return header.decisions / strong.decisions + _CHANGE_WEIGHT * strong.changed >= 1 + growth


def train_strong(
    encoder: StrongEncoder,
    head: Head,
    header: Header,
    labels: Sequence[Label],
    examples: Sequence[Example],
    previous: Strong | None,
    progress: Progress,
) -> Strong:
    """Return a model of the examples, which come oldest first. `header` describes the fit that has learnt them."""
    space, values = encoder.space(), tuple(label.value for label in labels)

    def strong(taught: Sequence[Example], state: Arrays, judged: Sequence[str], held_out: Floats) -> Strong:
        learnt = {one.unit.key: (one.entry, one.labels) for one in taught}
        described = StrongHeader(
            encoder.name,
            digest(encoder.name, repr(learnt)),
            values,
            header.several,
            _known(taught),
            header.decisions,
            learnt,
            tuple(judged),
        )
        return Strong(encoder, head, described, state, held_out.astype(np.float32))

    if not (encoder.adapted_layers and isinstance(space, ExcerptSpace)):
        units = [one.unit for one in examples]
        _encode_slowly(space, units, progress)
        batch, answers = Batch(units, space.vectors(units)), answers_of([one.labels for one in examples], values)
        fitted = head.fit(batch, answers, Labels(values, batch.vectors[:0], header.several), space.layout)
        scores = to_scores(fitted.held_out, several=header.several)
        scores[:, ~np.isin(values, _known(examples))] = np.nan
        return strong(examples, fitted.state, [unit.key for unit in units], scores)

    def fine_tuned(taught: Sequence[Example], judged: Mapping[str, Floats]) -> Strong:
        state = _fine_tune(space, encoder.adapted_layers, labels, taught, header.several, progress)
        return strong(taught, state, [*judged], np.reshape([*judged.values()], (-1, len(values))))

    def judged_by(model: Strong) -> dict[str, Floats]:
        unmet = [one.unit for one in examples if model.has_not_met(one.unit)][-_MOST_JUDGED:]
        _encode_slowly(model.space, unmet, progress)
        scores = model.judged_on(unmet).scores([one.unit for one in examples], values, encode=False)
        return {one.unit.key: row for one, row in zip(examples, scores, strict=True) if np.isfinite(row).any()}

    if previous is None or len(previous.header.learnt) < _FAIR_SHARE * len(examples):
        previous = fine_tuned(examples[: -min(int(_HELD_BACK * len(examples)), _MOST_JUDGED)], {})
    return fine_tuned(examples, judged_by(previous))


def _known(examples: Sequence[Example]) -> tuple[str, ...]:
    counts = Counter(label for one in examples for label in one.labels)
    return tuple(label for label, count in counts.items() if count >= _FEWEST_OF_A_LABEL)


def _encode_slowly(space: Space, units: Sequence[Unit], progress: Progress) -> None:
    """Fill the cache of vectors one text at a time, so that a request waits for one at most."""
    texts = [next(some) for _, some in groupby(units, lambda unit: unit.group)]
    with progress("Reading the labelled texts", len(texts)) as advance:
        for unit in texts:
            give_way()
            space.vectors([unit])
            advance(1)


def _fine_tune(
    space: ExcerptSpace,
    layers: int,
    labels: Sequence[Label],
    examples: Sequence[Example],
    several: bool,
    progress: Progress,
) -> Arrays:
    # Transformers takes seconds to import, and most processes never need it.
    from recommender.learning.adapting import fine_tune, steps_for

    # A label's name counts as one example of it.
    texts = [*((label.in_words,) for label in labels), *(one.unit.texts for one in examples)]
    answers = [*((label.value,) for label in labels), *(one.labels for one in examples)]
    targets = multi_hot(answers_of(answers, [label.value for label in labels]), len(labels))
    ids, steps = [space.model.excerpt(one)[0] for one in texts], steps_for(len(examples))
    with progress("Fine-tuning", steps) as advance:
        return fine_tune(space.model.folder, layers, ids, targets, several=several, steps=steps, advance=advance)
