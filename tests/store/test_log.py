import itertools
from concurrent.futures import ThreadPoolExecutor

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st

from recommender.domain.documents import Document, Entry, Label, Mark, Target
from recommender.store.forgetting import forget_label
from recommender.store.log import Endpoint, Log
from recommender.store.notes import Note
from recommender.store.schema import metadata
from recommender.store.targets import define_targets
from recommender.store.writer import REVIEW_NOTE

_projects = itertools.count()


def new_log(database):
    return Log.open(database, Endpoint("default", "store-test", "label-studio"), str(next(_projects)))


def entry(key, label, stamp=0, text="text"):
    return Entry(
        str(key), Document(str(key % 3), {"$text": text}), (Mark("topic", (label,)),) if label else (), "", stamp
    )


def held(log):
    return {change.key: change.entry for change in log.changes(after=0) if change.entry}


def test_the_migrations_build_the_schema(database):
    with database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


_keys = st.integers(0, 5)
_events = st.lists(
    st.one_of(
        st.tuples(st.just("put"), _keys, st.sampled_from("abc"), st.text()),
        st.tuples(st.sampled_from(["delete", "delete document"]), _keys, st.just(""), st.just("")),
    ),
    max_size=15,
)


@given(_events, st.randoms())
def test_late_and_repeated_events_end_in_the_same_state(database, events, random):
    expected = {str(key): entry(key, label, text=text) for kind, key, label, text in events if kind == "put"}
    for kind, key, *_ in events:
        gone = {"put": [], "delete": [key], "delete document": [key % 3, key % 3 + 3]}[kind]
        expected = {name: one for name, one in expected.items() if int(name) not in gone}

    log, followed, position = new_log(database), {}, 0
    for stamp, (kind, key, label, text) in random.sample(2 * list(enumerate(events)), 2 * len(events)):
        if kind == "put":
            log.record([entry(key, label, stamp, text)])
        elif kind == "delete":
            log.delete_entries([str(key)])
        else:
            log.delete_documents([str(key % 3)])
        for change in log.changes(after=position):
            followed[change.key], position = change.entry, change.position
    assert held(log) == expected == {key: one for key, one in followed.items() if one}


@given(st.lists(st.dictionaries(_keys, st.sampled_from("abc")), min_size=1, max_size=5))
def test_the_log_equals_the_last_full_list(database, lists):
    log = new_log(database)
    for labels in lists:
        sent, known = {str(key): label for key, label in labels.items()}, log.fingerprints("")
        log.synchronise([entry(int(key), label) for key, label in sent.items() if known.get(key) != label], sent)
        log.retire("", sent)
        assert held(log) == {str(key): entry(key, label) for key, label in labels.items()}


def test_sending_an_entry_again_changes_nothing(database):
    log = new_log(database)
    assert log.record([entry(1, "a", 5)])
    version = log.version()
    assert not log.record([entry(1, "a", 6)])
    assert log.version() == version


def test_concurrent_writers_get_one_position_each(database):
    log = new_log(database)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda key: log.record([entry(key, "a")]), range(60)))
    assert [change.position for change in log.changes(after=0)] == list(range(1, 61))


@given(st.lists(st.lists(st.sampled_from("abcxyz"), unique=True, min_size=1), min_size=2, max_size=4))
def test_no_change_to_the_list_of_labels_is_taken_for_a_rename(database, lists):
    log = new_log(database)
    for values in lists:
        [target], _ = define_targets(log, [Target("topic", "text", (), tuple(Label(value, value) for value in values))])
        assert target.renames == {}


@given(st.lists(st.sampled_from(["a", "b", "forget", "resend"]), max_size=8))
def test_a_forgotten_label_stays_out_until_the_person_decides_otherwise(database, steps):
    log, sent, forgotten = new_log(database), None, None
    for stamp, step in enumerate(steps, 1):
        if step == "forget":
            forgotten = sent if forget_label(log, "1", "topic") else forgotten
        elif sent := sent if step == "resend" else step:
            log.record([entry(1, sent, stamp)])
            forgotten = forgotten if sent == forgotten else None
        assert held(log) == ({"1": entry(1, sent)} if sent and not forgotten else {})


def test_a_deletion_takes_the_review_that_may_quote_it(database):
    log, review = new_log(database), Note(REVIEW_NOTE, str)
    log.record([entry(1, "a")])
    review.save(log, "text")
    log.record([entry(2, "a")])
    assert review.load(log)
    log.delete_documents(["1"])
    assert review.load(log) is None
