import itertools
import re

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from recommender.domain.documents import PARAGRAPH_BREAK, Document, Entry, Mark, Target
from recommender.domain.units import Suggestion
from recommender.platforms.label_studio.places import Places
from recommender.platforms.label_studio.sources import Source
from recommender.tasks.decoding import span_probabilities
from recommender.tasks.kinds import target_of, task_for
from recommender.tasks.windows import Windows, segment

TEXTS = st.lists(st.sampled_from([*"ab é.,'\n语😀", "\r\n", "👩‍🔬", "e\u0301", PARAGRAPH_BREAK, " word" * 50])).map(
    "".join
)
SPANS = Target("entity", "span", ("text",), None)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Anna's e\u0301cole,3", ["Anna", "'", "s", "e\u0301cole", ",", "3"]),
        ("去北京 👩‍👩‍👧🇳🇴\r\nx", ["去", "北", "京", "👩‍👩‍👧", "🇳🇴", "x"]),
        ("नमस्ते ሰላም።", ["नमस्ते", "ሰላም", "።"]),
    ],
)
def test_segmentation(text, words):
    assert [text[start:end] for start, end in segment(text)] == words


@given(TEXTS)
def test_windows_hold_every_visible_character_once_and_stay_in_a_paragraph(text):
    windows = Windows(Document("1", {"text": text}), target_of("span")).windows
    assert "".join(word for window in windows for word in window.words) == "".join(text.split())
    assert all(len(one.words) <= 128 and PARAGRAPH_BREAK not in text[slice(*one.span)] for one in windows)


@given(TEXTS.filter(len), st.sampled_from([None, "text"]), st.data())
def test_a_place_survives_label_studios_format(text, text_key, data):
    places = Places(Source("text", "$text", "paragraphs" if text_key else "text"), Document("1", {"$text": text}))
    start = data.draw(st.integers(0, len(text) - 1))
    span = start, data.draw(st.integers(start + 1, len(text)))
    assume(text[start] != PARAGRAPH_BREAK)
    assert places.read(places.write(span)) == span


@given(st.lists(st.tuples(st.text("ab 😀:"), st.text("xy\n😀", min_size=1)), min_size=1, max_size=3), st.data())
def test_a_place_survives_the_wording_of_a_template(parts, data):
    source = Source("text", "".join(f"{wording}$v{number} " for number, (wording, _) in enumerate(parts)))
    text, shown = PARAGRAPH_BREAK.join(value for _, value in parts), "".join(f"{w}{value} " for w, value in parts)
    start, end = data.draw(st.sampled_from([match.span() for match in re.finditer(f"[^{PARAGRAPH_BREAK}]+", text)]))
    span = (start := data.draw(st.integers(start, end - 1))), data.draw(st.integers(start + 1, end))
    places = Places(source, Document("1", {source.field: text}))
    value = places.write(span)
    assert shown[value["start"] : value["end"]] == text[slice(*span)]
    assert places.read(value) == span


@given(st.sets(st.tuples(st.integers(0, 7), st.integers(1, 3), st.sampled_from("XY")), max_size=4))
def test_spans_come_back_from_their_tags(drawn):
    # Spans of one label may not overlap here; those of different labels may nest, cross and stack.
    spans = {
        (a, a + n, x)
        for a, n, x in drawn
        if not any((b, m) != (a, n) and y == x and b < a + n and a < b + m for b, m, y in drawn)
    }
    marks = [Mark("entity", (label,), (2 * start, 2 * end - 1)) for start, end, label in spans]
    task, document = task_for(SPANS), Document("1", {"text": "w " * 25})
    examples = task.examples("1", Entry("1", document, (*marks, Mark("entity", ()))))
    suggestions = [Suggestion(tuple((one, 1.0) for one in e.labels), len(e.labels), 0, (), (), 0) for e in examples]
    [passage] = task.passages(document, [], list)
    findings = task.find(passage, passage.units(), suggestions, True).findings
    assert {(one.span, label) for one in findings for label in one.suggestion.labels} == {
        (m.span, m.labels[0]) for m in marks
    }


def test_span_probabilities_agree_with_counting_all_taggings():
    tags = np.random.default_rng(3).dirichlet([0.5] * 5, size=4)
    weights, total = {}, 0
    for tagging in itertools.product(range(5), repeat=4):
        if all(tag < 3 or (i and tagging[i - 1] in (tag, tag - 2)) for i, tag in enumerate(tagging)):
            total += (weight := tags[range(4), tagging].prod())
            for start in (i for i, tag in enumerate(tagging) if tag in (1, 2)):
                end = next(i for i in range(start + 1, 5) if i == 4 or tagging[i] < 3)
                weights.setdefault((start, end), np.zeros(2))[tagging[start] - 1] += weight
    found = {(start, end): scores for start, end, scores in span_probabilities(tags[:, 0], tags[:, 1:3], tags[:, 3:])}
    assert set(found) == {span for span, weight in weights.items() if weight.sum() >= 0.1 * total}
    assert all(scores == pytest.approx(weights[span] / total) for span, scores in found.items())


def test_a_jump_ahead_does_not_count_as_reading():
    text = "Some word here. " * 100
    document = Document("1", {"text": text}, tuple((start, start + 15) for start in range(0, len(text), 16)))
    marks = tuple(Mark("entity", ("X",), (16 * sentence + 5, 16 * sentence + 9)) for sentence in (10, 90))
    read = {example.unit.span[0] // 16 for example in task_for(SPANS).examples("1", Entry("1", document, marks))}
    assert read == {10, *range(65, 91)}


def test_the_candidates_for_relations_grow_only_with_the_length():
    task = task_for(Target("r", "relation", ("text",), None, hosts=("entity",), partners=("entity",)))
    marks = [Mark("entity", ("X",), (start, start + 1)) for start in range(0, 4000, 2)]
    passages = task.passages(Document("1", {"text": "w " * 2000}), marks, list)
    assert 2000 < sum(len(passage.forms) for passage in passages) <= 12 * 2000
