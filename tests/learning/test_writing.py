import pytest
from hypothesis import given
from hypothesis import strategies as st

from recommender.learning.writing.resources import paraphrase_table
from recommender.learning.writing.sampler import dart_order, round_trip_losses
from recommender.learning.writing.statistics import corpus_statistics
from recommender.learning.writing.structure import pairs_in
from recommender.tasks.gaps import letters_of, marks_in
from tests.support.texts import DESCRIBED


@pytest.mark.parametrize(
    "text",
    [
        "name[Aster], food[Greek]",
        "name: Aster\nfood = Greek",
        '{"name": "Aster", "food": ["Greek"]}',
        "[name Aster ] [food Greek ]",
    ],
)
def test_each_notation_gives_the_same_pairs(text):
    assert pairs_in(text) == {"name": "Aster", "food": "Greek"}


def test_delimiters_repeats_and_plain_text():
    assert pairs_in("a>1/a>2", ("/", ">")) == {"a": "1", "a 2": "2"}
    assert pairs_in("Note: this is a sentence.") == {}


@given(st.text())
def test_any_text_can_be_read_for_pairs(text):
    assert all(isinstance(value, str) for value in pairs_in(text).values())


@given(
    st.lists(
        st.tuples(st.sampled_from(["", "*", "+_", " "]), st.sampled_from(["a", "é", "e\u0301", "क्षि", "字"])),
        min_size=1,
    )
)
def test_marks_are_found_in_any_script(parts):
    word = "".join(letter for _, letter in parts)
    assert letters_of(word) == [letter for _, letter in parts]
    assert marks_in("".join(map("".join, parts)), word) == [*(mark for mark, _ in parts), ""]
    assert marks_in(word + "x", word) is None


def test_the_corpus_statistics_by_hand():
    statistics = list(corpus_statistics(["a b a c"], ["x"], ["x", "y"]).values())
    assert statistics == pytest.approx([3, 2, 1.5, 2 / 3, 0.75, 0.75, 0.5])


def test_a_ppdb_table_is_read_without_its_opposites(tmp_path):
    lines = [
        "[JJ] ||| Big ||| large ||| PPDB2.0Score=4.0 ||| 0-0 ||| Equivalence",
        "[JJ] ||| big ||| small ||| ||| 0-0 ||| Exclusion",
        "",
    ]
    (tmp_path / "ppdb").write_text("\r\n".join(lines))
    assert paraphrase_table(tmp_path / "ppdb") == {"big": {"large": 0.8}}


@pytest.mark.parametrize("tokens", ["word", "character", "bpe"])
def test_an_unfamiliar_input_comes_back_worse_from_the_round_trip(tokens):
    known, strange = round_trip_losses([DESCRIBED[0][0], "wifi[yes], parking[no]"], DESCRIBED[:2], tokens)
    assert known < strange


def test_the_sampler_goes_round_the_types():
    order = dart_order([f"a[{n}]" for n in range(6)] + ["b[1]"], "aaaaaab", [], "word")
    assert (sorted(order), order[1]) == (list(range(7)), 6)
