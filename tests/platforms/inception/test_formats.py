from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from recommender.domain.documents import Advice, Option
from recommender.errors import RecommenderError
from recommender.platforms.inception.features import TEXT, find_feature
from recommender.platforms.inception.messages import XmiDocument
from recommender.platforms.inception.reading import read_entry
from recommender.platforms.inception.writing import write_reply
from tests.support.inception import read_reply, type_system, xmi_of

FEATURE = find_feature(type_system(predicting=True), "webanno.custom.Topic", "value")
SENTENCES = st.lists(
    st.text(st.sampled_from('a é<&"\r\n\t😀𝒳\u200d语'), min_size=1), min_size=1, max_size=5, unique=True
)


def read(xmi):
    return read_entry(XmiDocument(xmi=xmi, documentId=0, userId="first"), [FEATURE], with_tokens=True)


@given(SENTENCES, st.sampled_from(["\n", "\r\n", " 👩‍🔬 "]))
def test_offsets_survive_the_way_in_and_out(sentences, separator):
    entry = read(xmi_of([(text, text) for text in sentences], separator=separator))
    assert entry.document.texts[TEXT] == separator.join(sentences)
    assert [entry.document.texts[TEXT][slice(*mark.span)] for mark in entry.marks] == sentences

    advice = [Advice(mark.span, (Option(mark.labels[0], 0.5, "why\x00"),), 0.5, False) for mark in entry.marks]
    reply = read_reply(write_reply(entry, FEATURE, advice))
    assert {text: one.label for text, [one] in reply.items()} == {text: text for text in sentences}


@given(st.data())
def test_a_damaged_document_is_read_or_refused(data):
    xmi = xmi_of([("One 😀.", "a"), "Two."], stamp=5)
    start, length = data.draw(st.integers(0, len(xmi))), data.draw(st.integers(0, 20))
    with suppress(RecommenderError):
        entry = read(xmi[:start] + data.draw(st.text("09-a", max_size=3)) + xmi[start + length :])
        assert all(mark.span[1] <= len(entry.document.texts[TEXT]) for mark in entry.marks)


def test_an_annotation_outside_the_view_is_deleted():
    xmi = xmi_of([("One", "a")])
    assert len(read(xmi).marks) == 1
    assert read(xmi.replace('members="2 3 4"', 'members="2 3"')).marks == ()
