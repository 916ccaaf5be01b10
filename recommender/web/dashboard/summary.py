"""A project's first page: its savings and quality, and trying a text."""

from typing import Any

from flask import abort, g, request
from flask.typing import ResponseReturnValue

from recommender.evaluation.charts import Chart, line_chart
from recommender.projects.project import Project
from recommender.projects.reviewing import Review
from recommender.web.dashboard.overview import next_step
from recommender.web.dashboard.shared import listing, pages, project_with, show


@pages.get("/projects/<uid>")
def summary(uid: str) -> ResponseReturnValue:
    return _show(project_with(uid))


@pages.post("/projects/<uid>/try")
def trial(uid: str) -> ResponseReturnValue:
    project, texts = project_with(uid), request.form.getlist("text")
    target = project.target_named(request.form.get("target"))
    if not texts:
        abort(400, "The form has no text. Load the page again.")
    with g.admission.predicting(g.workspace.name):
        return _show(project, tried=target.name, texts=texts, answers=project.try_text(target, texts))


def _show(project: Project, **trial: Any) -> ResponseReturnValue:
    (reviews, is_old), status = project.latest_reviews(), project.status()
    return show(
        project,
        "summary",
        status,
        step=next_step(project, status),
        skipped=listing("skipped", [*status.skipped.items()], " ".join),
        targets=project.targets(),
        reviews=[(one, _charts(one)) for one in reviews],
        is_old=is_old,
        **trial,
    )


def _charts(review: Review) -> dict[str, Chart | None]:
    history, diagonal = review.history, [(0.0, 0.0), (100.0, 100.0)]
    corrections = dict(zip(("As served", "Base alone"), history.curves, strict=True))
    calibration = {"Suggestions": history.calibration, "Perfect": diagonal} if history.calibration else {}
    gold_title = f"Learning curve: {review.measure} on the audit"
    return {
        "saved": line_chart("Corrections so far", "Annotations", corrections),
        "calibration": line_chart("How often a score holds", "Score in percent", calibration, unit="%"),
        "gold": line_chart(gold_title, "Annotations learnt", {"Audit": review.gold}, unit="%"),
    }
