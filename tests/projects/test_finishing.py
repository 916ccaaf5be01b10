"""The audit, the certificate and what is written, through the commands. benchmarks/bound.py runs many projects."""

import itertools
import json
import re

import pytest

from recommender.bases.python import PythonSettings
from recommender.errors import ConfigError, RemoteError
from tests.support.label_studio import choices, config_of
from tests.support.studio_api import ANNOTATOR
from tests.support.tickets import LABELS, many


@pytest.mark.parametrize("deed", ["flags", "deletes", "skips", "submits the flag alone", "has a label converted"])
def test_nothing_that_a_person_does_to_a_hard_audit_hides_it(project, deed):
    studio, hard = project.studio, project.studio.audits()[:8]
    project.answer(set(studio.queue()) - set(hard))
    for task in hard:
        if deed == "flags":
            studio.submit(task, project.truth[task], by=ANNOTATOR, flag=True)
            studio.submit(task, next(label for label in LABELS if label != project.truth[task]))
        elif deed == "deletes":
            del studio.tasks[task]
        elif deed == "has a label converted":
            studio.submit(task, project.truth[task], lead_time=None, parent_prediction=1)
        else:
            studio.submit(task, None, flag=True, was_cancelled=deed == "skips")
    assert "\n0 of " in project.finish(0.15)
    verdict = project.certificate.verdict
    assert verdict.wrong + verdict.unanswered + verdict.deleted == 8


def test_a_control_that_the_expert_leaves_out_counts_against_the_machine(new):
    new.studio.details["label_config"] = config_of(choices(LABELS), choices(["Calm", "Angry"], "tone"))
    for task in list(new.add(120).truth)[:24]:
        new.studio.submit(task, {"topic": new.truth[task], "tone": "Calm"})
    new.connect("--audit-share", 0.3, "--budget", 10)
    new.answer(audits := new.studio.audits())
    new.finish()
    assert (new.certificate.verdict.wrong, new.certificate.verdict.safe) == (len(audits), 0)


def test_a_new_audit_makes_up_for_a_deleted_one(project):
    for task in project.studio.audits():
        del project.studio.tasks[task]
    assert "plan --new-audit" in project.finish()
    with pytest.raises(ConfigError, match="new-audit"):
        project.command("plan", "--audit-share", 0.25)
    project.command("plan", "--new-audit", "--budget", 80)
    assert project.status["pool"]["used"] <= 80
    project.answer(project.studio.audits())
    assert "deleted" not in project.finish()
    assert project.certificate.verdict.safe == len(project.open_tasks()) > 50


def test_what_is_written_is_what_was_judged_although_the_base_varies(new, tmp_path, monkeypatch):
    truth, is_good = dict(many(200)), [True]
    monkeypatch.setattr(
        "recommender.bases.python.resolve", lambda _: lambda text: truth[text] if is_good else "Account"
    )
    monkeypatch.setattr(PythonSettings, "lifetime", 0)
    (tmp_path / "recommender.toml").write_text(
        '[recommenders.default]\nbase = { kind = "python", object = "any:base" }\npreset = "paper"'
    )
    new.add(200).connect("--audit-share", 0.3, "--budget", 10)
    new.answer(new.studio.audits())
    new.studio.drafts.add(new.open_tasks()[0])
    new.finish()
    previewed = new.certificate
    is_good.clear()
    new.studio.drafts.clear()
    new.answer([int(previewed.basis.chosen[0])])
    assert "These are the labels that were previewed" in new.finish(0.3, "--write")
    written = new.studio.machine_labels()
    assert len(written) == previewed.verdict.safe - 1 > 100
    assert all(label == new.truth[task] for task, label in written.items())
    assert new.status["written"]["safe"] == len(written)


def test_only_a_new_model_uses_confidence(project):
    project.finish()
    assert project.certificate.verdict.attempt == 0
    project.answer(project.studio.audits())
    project.finish(0.2)
    project.finish(0.3)
    first = project.certificate
    project.finish(0.3)
    assert (project.certificate, first.verdict.attempt) == (first, 1)
    project.answer(project.open_tasks()[:1])
    assert "This is attempt 2" in project.finish(0.3)
    assert project.certificate.verdict.bound > 1.2 * first.verdict.bound


def test_the_dashboard_does_not_try_a_model_unasked(project):
    project.answer(project.studio.audits())
    assert json.loads(project.command("status", "--json", "--project", 1))[0]["bound"] is None


@pytest.mark.parametrize(("options", "most"), [((), 60), (("--budget", 120), 120), (("--budget", "10%"), 90)])
def test_the_audit_keeps_to_its_size_and_budget_when_tasks_come_in_batches(new, monkeypatch, options, most):
    monkeypatch.setattr("recommender.experts.auditing._USUAL_AUDITS", 25)
    for count in (60, 240, 600):
        new.add(count).connect(*options)
        new.answer(new.studio.audits())
    pool, rate = new.status["pool"], new.status["audit_share"]
    assert 10 < pool["audit"] <= 60
    assert pool["used" if options else "audit"] <= most
    new.finish(0.5)
    basis = new.certificate.basis
    assert basis.draw.rate == rate < 0.03
    assert all(map(basis.draw.includes, basis.errors))
    assert not any(map(basis.draw.includes, basis.chosen))


def test_tasks_that_come_after_the_budget_is_spent_wait_for_more(project):
    project.answer(project.studio.queue())
    earlier, used = project.open_tasks(), project.status["pool"]["used"]
    project.add(200).connect()
    assert project.status["pool"]["used"] == used
    assert "200 items came when the budget had no room" in project.finish()
    assert sorted(map(int, project.certificate.basis.chosen)) == earlier
    project.command("plan", "--budget", used + 100)
    project.answer(project.studio.queue())
    assert "no room" not in project.finish()
    assert project.certificate.verdict.safe > len(earlier)


def test_a_stricter_run_says_what_it_withdraws_and_spares_drafts(project):
    studio = project.studio
    project.answer(studio.queue())
    studio.drafts.add(begun := project.open_tasks()[0])
    project.finish(0.3, "--write")
    written = studio.machine_labels()
    assert begun not in written
    studio.drafts.add(corrected := min(written))

    preview = project.finish(0.01)
    assert f"would add 0 machine labels, change 0, keep 0 and withdraw {len(written) - 1}." in preview
    assert f"To withdraw: {sorted(written)[1]}, " in preview
    assert f"Left alone: {corrected}\n" in preview
    assert studio.machine_labels() == written
    assert f"Withdrew {len(written) - 1} earlier ones" in project.finish(0.01, "--write")
    assert list(studio.machine_labels()) == [corrected]


def test_machine_labels_stay_ours_when_they_are_renamed_in_bulk(project):
    project.answer(project.studio.queue())
    project.finish(0.3, "--write")
    written, labels = project.studio.machine_labels(), project.status["labels"]
    project.studio.details["label_config"] = config_of(choices(["Payments", *LABELS[1:]]))
    for value in (one["result"][0]["value"] for one in project.studio.rows["annotations"].values()):
        value["choices"] = [value["choices"][0].replace("Billing", "Payments")]
    assert f"Withdrew {len(written)} " in project.finish(0.01, "--write")
    assert (project.studio.machine_labels(), project.status["labels"]) == ({}, labels)


def test_an_interrupted_write_goes_on_with_the_same_certificate(project):
    project.answer(project.studio.queue())
    posts = itertools.count()
    project.studio.before = lambda method, path: method == "POST" and next(posts) == 30 and 502
    with pytest.raises(RemoteError, match="502"):
        project.finish(0.3, "--write")
    certificate = project.certificate
    assert (len(project.studio.machine_labels()), project.status["written"]) == (30, None)
    assert f"added {certificate.verdict.safe - 30}, changed 0 and kept 30" in project.finish(0.3, "--write")
    assert project.certificate.number == certificate.number
    assert sorted(map(str, project.studio.machine_labels())) == sorted(certificate.basis.chosen)


def test_small_pages_are_all_read(new):
    new.studio.page_size = 7
    new.add(30).answer(new.truth)
    assert "Imported 30 annotations" in new.connect()


def test_a_bad_task_is_named_and_stops_nothing(new):
    long, odd = new.studio.add(["x" * 1_000_001, "Hello"])
    new.studio.submit(odd, None, result=[5])
    new.add(20).answer(list(new.truth)[:5])
    assert "Imported 5 annotations" in new.connect()
    assert list(new.status["skipped"]) == [f"Task {long}", f"Task {odd}"]
    assert re.search(rf"Task {long} is skipped, as are 1 more: .* limit of 1,000,000", new.command("status"))
    del new.studio.tasks[long], new.studio.tasks[odd]
    new.connect()
    assert new.status["skipped"] == {}


def test_undoing_withdraws_all_but_what_people_have_touched(project):
    studio = project.studio
    project.answer(studio.queue())
    project.finish(0.3, "--write")
    edited, drafted, *others = studio.machine_labels()
    studio.call("PATCH", f"annotations/{studio.on(edited, 'annotations')[0]['id']}", {"lead_time": 3})
    studio.drafts.add(drafted)
    assert f"Withdrew {len(others)} machine labels" in project.command("finish", "--undo")
    assert set(studio.machine_labels()) == {edited, drafted}
    assert project.status["written"] is None
