"""The pages on people's work: the expert queue, and the annotators with their doubtful labels."""

from collections.abc import Iterator

from flask import request, url_for
from flask.typing import ResponseReturnValue

from recommender.domain.progress import Progress
from recommender.errors import counted
from recommender.projects.gold import FEWEST_BLIND
from recommender.projects.reviewing import Doubt
from recommender.store.notes import VIEWS
from recommender.web.dashboard import forms
from recommender.web.dashboard.shared import confirm, done, listing, pages, project_with, show


@pages.route("/projects/<uid>/queue", methods=["GET", "POST"])
def queue(uid: str) -> ResponseReturnValue:
    project, form = project_with(uid), forms.WriteFlags(request.form or None)
    if request.method == "POST" and form.validate():
        user, feature = form.as_user.data, form.feature.data
        effects = [f"On each document in the queue, the flags replace what this server wrote earlier as {user}."]
        confirm("Write the flags to INCEpTION?", effects, "Write the flags", url_for(".queue", uid=uid))

        def work(progress: Progress) -> Iterator[str]:
            yield from project.connection(progress).write_flags(user, feature)

        project.start_errand("Writing the flags", "queue", work)
        return done(project, "queue")
    return show(
        project,
        "queue",
        items=listing("queue", project.queued(), lambda one: f"{one.key} {one.text} {one.reason}"),
        counts=project.view_counts(),
        views=VIEWS.value_or(project.log, {}),
        form=form if project.log.takes_unfinished_work and project.log.is_connected else None,
    )


@pages.get("/projects/<uid>/annotators")
def annotators(uid: str) -> ResponseReturnValue:
    project = project_with(uid)
    (reviews, is_old), status, name_of = project.latest_reviews(), project.status(), project.name_of
    mistakes = [(review.target, *one) for review in reviews for one in review.mistakes]
    disputes = [one for review in reviews for one in review.disputes]
    return show(
        project,
        "annotators",
        status,
        reviews=reviews,
        is_old=is_old,
        fewest_blind=FEWEST_BLIND,
        people=listing("people", status.annotators, lambda one: one.shown_as),
        mistakes=listing(
            "mistakes", mistakes, lambda one: f"{one[1].document} {one[1].text} {one[1].label} {name_of(one[1].author)}"
        ),
        disputes=listing(
            "disputes",
            disputes,
            lambda one: " ".join([one.document, one.text, *(f"{name_of(name)} {label}" for name, label in one.votes)]),
        ),
        unsent={doubt: len(project.unsent(doubt)) for doubt in ("mistakes", "disputes")},
    )


@pages.post("/projects/<uid>/send/<any(mistakes, disputes):doubt>")
def send(uid: str, doubt: Doubt) -> ResponseReturnValue:
    project = project_with(uid)
    return done(project, "annotators", f"Sent {counted(project.send_to_experts(doubt), 'item')} to the expert queue.")
