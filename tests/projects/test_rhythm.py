"""Work that is saved or reordered while people annotate."""

import secrets
import threading

import pytest

from recommender.domain.idle import give_way
from recommender.encoders.transformer import Transformer
from recommender.learning.heads import committee
from recommender.learning.label_learner import LabelLearner
from recommender.projects.idling import Idling
from recommender.projects.scheduler import Scheduler
from tests.support.client import wait_until
from tests.support.inception import Inception
from tests.support.label_studio import LabelStudio, choices, config_of
from tests.support.marked import ENTITIES, Marked, sentences
from tests.support.tickets import LABELS, TICKETS, many

CONFIG = config_of(choices(LABELS))


@pytest.fixture
def calls(monkeypatch):
    """Records the learners' calls of a method, after a function of the learner."""

    def watch(name, before=lambda learner: None):
        made, method = [], getattr(LabelLearner, name)

        def watched(self, *arguments, **options):
            made.append(self.decisions)
            before(self)
            return method(self, *arguments, **options)

        monkeypatch.setattr(LabelLearner, name, watched)
        return made

    return watch


@pytest.fixture
def url(install, monkeypatch):
    """A server for which a project is large from 100 labels on."""
    monkeypatch.setattr("recommender.projects.scheduler.QUICK_DECISIONS", 100)
    return install().url


def test_a_small_project_is_fitted_while_a_large_one_of_its_workspace_still_fits(url, calls):
    release, large = threading.Event(), LabelStudio(url, CONFIG)
    fits = calls("fit", lambda learner: learner.decisions > 100 and release.wait(60))
    for text, label in many(120):
        large.submit(text, label)
    wait_until(lambda: max(fits, default=0) > 100)
    LabelStudio(url, CONFIG).submit(*TICKETS[0])
    try:
        wait_until(lambda: fits[-1] == 1, seconds=30)
    finally:
        release.set()


def test_a_few_corrections_share_one_fit_and_are_followed_at_once(url, calls, monkeypatch):
    monkeypatch.setattr("recommender.suggesting.online._WAIT_PER_SECOND", 1000)
    monkeypatch.setattr("recommender.suggesting.online._LONGEST_WAIT", 6)
    monkeypatch.setattr("recommender.suggesting.online._FEW_CHANGES", 0.1)
    project, items = LabelStudio(url, CONFIG), many(120)
    tasks = [project.task(text) for text, _ in items]
    given = [project.submit(task, label) for task, (_, label) in zip(tasks, items, strict=True)]
    project.settle()
    fits = calls("fit")
    for number in (0, 3):
        project.submit(tasks[number], "Account", "ANNOTATION_UPDATED", id=given[number]["id"])
        threading.Event().wait(0.7)
        assert (project.predict(items[number][0]).label, project.is_learning()) == ("Account", True)
    project.settle()
    assert fits == [120]


def test_an_unchanged_document_is_not_judged_again_until_something_is_learnt(url, calls):
    client = Inception(url, ENTITIES, layer="Entity", anchoring="tokens")
    client.train(learnt := client.document(sentences(), 0)).settle()
    document, asked = client.document(["The table met Anna."], 1), calls("suggest")
    first = client.predict(document)
    client.settle()
    assert (client.predict(document), len(asked), "table" in first) == (first, 1, False)
    client.train(learnt, client.document([Marked("The [table|ORG] met [Anna|PER].")], 2))
    assert client.predict(document)["table"][0].label == "ORG"


def test_a_document_that_nobody_has_opened_is_encoded_in_idle_time(install, monkeypatch):
    read, encode = [], Transformer.encode_words
    monkeypatch.setattr(Transformer, "encode_words", lambda self, words: read.append(words) or encode(self, words))
    server = install(is_serving=True, recommenders={"default": {"improve": False}})
    client, name = Inception(server.url, ENTITIES, layer="Entity", anchoring="tokens"), secrets.token_hex()
    unopened = client.document([f"Anna met {name}.", f"Then {name} left."], 1)
    with server.engine.scheduler.urgent(is_fit=True):
        client.train(client.document(sentences(), 0), unopened)
        # This brings the tagset, and so another learner.
        client.predict(client.document(["Hello"], 2))
        held = [*server.engine.learners._held.values()]
    wait_until(lambda: sum(name in words for words in read) == 4)
    assert [*server.engine.learners._held.values()] == held
    client.settle()
    read.clear()
    assert (client.predict(unopened)["Anna"][0].label, read) == ("PER", [])


def test_a_fit_pauses_for_a_request_but_is_not_starved():
    idling, steps = Idling(spare=1), []

    def fit():
        with idling.urgent(is_fit=True), idling.pausing_for_requests(unless=bool):
            steps.append(give_way())

    with idling.urgent():
        (thread := threading.Thread(target=fit)).start()
        thread.join(0.1)
        assert not steps
        thread.join()
    assert steps


def test_requests_that_follow_each_other_do_not_starve_a_fit(monkeypatch):
    monkeypatch.setattr("recommender.projects.idling._LONGEST_PAUSE_SECONDS", 0.2)
    idling, requests = Idling(spare=1), 0

    def fit():
        with idling.pausing_for_requests(unless=bool):
            for _ in range(100):
                give_way()
                threading.Event().wait(0.001)

    (thread := threading.Thread(target=fit)).start()
    while thread.is_alive():
        with idling.urgent():
            thread.join(0.1)
        requests += 1
        thread.join(0.001)
    assert requests < 30


def test_a_large_unfinished_corpus_is_judged_by_rough_heads_and_served_by_a_full_one(url, monkeypatch):
    steps, train = [], committee._train
    monkeypatch.setattr(committee, "_ROUGH_STEPS", 50)
    monkeypatch.setattr(committee, "_train", lambda *given, **named: steps.append(given[3]) or train(*given, **named))
    client = Inception(url, ENTITIES, layer="Entity", anchoring="tokens")
    client.train(client.document(sentences(), 0)).settle()
    assert steps[-2:] == [50, 120]


@pytest.mark.parametrize(("backlog", "is_fitted"), [(0, True), (20, False)])
def test_on_a_busy_server_no_request_waits_for_a_fit(url, calls, monkeypatch, backlog, is_fitted):
    monkeypatch.setattr(Scheduler, "backlog", backlog)
    monkeypatch.setattr(Scheduler, "fit_later", lambda *_: None)
    client, fits = Inception(url, ENTITIES, layer="Entity", anchoring="tokens"), calls("fit")
    client.train(client.document(sentences(), 0))
    assert (client.predict(client.document(["We met Anna."], 1))["Anna"][0].label, bool(fits)) == ("PER", is_fitted)


def test_a_relabelled_span_leaves_the_text_after_it_as_it_was_learnt(install):
    client = Inception((server := install()).url, ENTITIES, layer="Entity", anchoring="tokens")
    rest = ["Nothing at all happened on that day.", Marked("Then [Paris|LOC] woke up.")]
    client.train(client.document([Marked("We met [Anna|PER]."), *rest], 0)).settle()
    project = server.projects("default")[0].seen_by(client.user)
    before = project.learner(*project.targets()).outcomes.state.changes
    client.train(client.document([Marked("We met [Anna|ORG]."), *rest], 0))
    assert project.learner(*project.targets()).outcomes.state.changes == before + 2
