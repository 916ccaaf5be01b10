"""The queue, the audit and who outranks whom, through the platforms' routes."""

import pytest

from recommender.projects.project import Project
from recommender.store.directory import logs_where
from tests.support.inception import Inception
from tests.support.label_studio import FLAG, LabelStudio, choices, config_of
from tests.support.tickets import LABELS, MIXED, TICKETS, UNSEEN, many

CONFIG, TEXT = config_of(choices(LABELS)), UNSEEN[0][0]


def queue_of(installation):
    [log] = logs_where(installation.database)
    return {int(one.key) for one in Project(installation.engine, log).pool.awaiting()}


def test_a_flagged_task_waits_for_an_expert_whose_label_outranks_later_ones(install):
    installation = install(recommenders={"default": {"experts": ["9"]}})
    project = LabelStudio(installation.url, CONFIG).teach(TICKETS)
    task = project.task(MIXED)
    assert project.predict(task).flagged
    project.submit(task, "Billing")
    assert queue_of(installation) == {task["id"]}
    project.submit(task, "Account", completed_by=9)
    project.submit(task, "Delivery", completed_by=2)
    assert queue_of(installation) == set()
    assert project.predict(MIXED).label == "Account"


@pytest.mark.parametrize(("origin", "is_queued"), [("manual", True), ("prediction", False)])
def test_a_person_who_ticks_the_flag_does_not_answer_it(install, origin, is_queued):
    installation = install()
    project = LabelStudio(installation.url, CONFIG)
    task = project.task(TEXT)
    results = [
        {"from_name": "topic", "value": {"choices": ["Billing"]}},
        {"from_name": "review", "value": {"choices": [FLAG]}, "origin": origin},
    ]
    project.submit(task, results)
    assert bool(queue_of(installation)) == is_queued
    project.submit(task, "Billing", completed_by=2)
    assert not queue_of(installation)


def test_a_budget_caps_the_flags(serve):
    project = LabelStudio(serve(budget=3, expert_share=0.9), CONFIG)
    assert sum(one.flagged for _ in range(2) for one in project.predict_all([text for text, _ in TICKETS])) == 3


def test_an_audited_task_gets_no_suggestion_and_is_never_learnt(serve):
    project = LabelStudio(serve(audit_share=0.5), CONFIG)
    tasks = [project.task(text) for text, _ in many(40)]
    audited = [task for task, one in zip(tasks, project.predict_all(tasks), strict=True) if not one.label]
    assert 5 < len(audited) < 35
    assert "This is an audit" in project.predict(audited[0]).explanation
    project.teach((task, "Account") for task in audited)
    again = project.predict_all([task["data"] for task in audited * 4])
    assert all("No human decision" in one.explanation for one in again if one.label)


@pytest.mark.parametrize(
    ("user", "share_memory", "expected"),
    [("first", False, "Billing"), ("first", True, "Account"), ("CURATION_USER", False, "Account")],
)
def test_annotators_learn_from_the_curator_and_from_each_other_only_if_asked(serve, user, share_memory, expected):
    url = serve(share_memory=share_memory)
    teacher = Inception(url, LABELS, user=user).train([(TEXT, "Account")])
    other = Inception(url, LABELS, project=teacher.project, user="second")
    assert other.predict(other.document([TEXT], 5))[TEXT][0].label == expected
    if not share_memory:
        assert other.predict(other.document([TEXT], 0))[TEXT][0].label == "Billing"


def test_an_expert_who_corrects_an_annotation_in_place_answers(install):
    installation = install(recommenders={"default": {"experts": ["9"]}})
    project = LabelStudio(installation.url, CONFIG).teach(TICKETS)
    project.predict(task := project.task(MIXED))
    first = project.submit(task, "Billing")
    assert queue_of(installation)
    project.submit(
        task, "Account", "ANNOTATION_UPDATED", id=first["id"], updated_by=9, created_at="2020-01-01T00:00:00Z"
    )
    assert not queue_of(installation)


def test_a_machine_label_is_not_learnt_even_without_our_record_of_it(url):
    project = LabelStudio(url, CONFIG)
    result = {
        "from_name": "topic",
        "value": {"choices": ["Account"]},
        "meta": {"text": ["Machine-labelled. At most 5%."]},
    }
    project.submit(TEXT, [result], lead_time=None)
    assert project.predict(TEXT).label == "Billing"
