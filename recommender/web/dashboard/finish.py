"""When can we stop? Certifying, writing and withdrawing machine labels."""

from collections.abc import Iterator

from flask import abort, request, url_for
from flask.typing import ResponseReturnValue

from recommender.domain.progress import Progress
from recommender.errors import counted
from recommender.projects import verdicts
from recommender.projects.finishing import PREVIEW
from recommender.web.dashboard import forms
from recommender.web.dashboard.shared import confirm, done, pages, project_with, show

_WAYS = verdicts.Ways("under Settings", "under Settings", "to {:.1%} under Settings")


@pages.route("/projects/<uid>/finish", methods=["GET", "POST"])
def finish(uid: str) -> ResponseReturnValue:
    project = project_with(uid)
    preview = noted.value if (noted := PREVIEW.load(project.log)) else None
    earlier = {"bound": round(100 * preview.verdict.max_error, 6), "as_user": preview.as_user} if preview else {}
    form = forms.Certify(request.form or None, data=earlier)
    if not project.log.takes_unfinished_work:
        del form.as_user
    if request.method == "POST" and form.validate():
        max_error, as_user = form.bound.data / 100, form.data.get("as_user", "")

        def work(progress: Progress) -> Iterator[str]:
            result = project.finish(max_error, as_user=as_user, progress=progress)
            yield f"Certificate {result.number} is ready. Nothing has been written."

        project.start_errand("Certifying", "finish", work)
        return done(project, "finish")
    outlook, is_old = project.outlook() if project.log.is_connected else (None, False)
    lines = (
        [*verdicts.verdict_lines(preview.verdict, _WAYS), *verdicts.preview_lines(preview.changes)] if preview else []
    )
    return show(project, "finish", form=form, outlook=outlook, is_old=is_old, preview=preview, lines=lines)


@pages.post("/projects/<uid>/finish/write")
def write(uid: str) -> ResponseReturnValue:
    project = project_with(uid)
    if not (noted := PREVIEW.load(project.log)) or noted.value.number != request.form.get("certificate", type=int):
        abort(409, "That certificate is out of date. Look at the latest one under Finish.")
    preview, verdict = noted.value, noted.value.verdict
    effects = [*verdicts.preview_lines(preview.changes), "No person's annotation is changed, and you can undo this."]
    question = f"Write {counted(verdict.safe, 'machine label')} to {project.platform.title}?"
    confirm(question, effects, "Write the labels", url_for(".finish", uid=uid))

    def work(progress: Progress) -> Iterator[str]:
        result = project.finish(
            verdict.max_error, write=True, as_user=preview.as_user, progress=progress, shown=preview.number
        )
        yield from verdicts.written_lines(result)

    project.start_errand("Writing machine labels", "finish", work)
    return done(project, "finish")


@pages.post("/projects/<uid>/finish/undo")
def undo(uid: str) -> ResponseReturnValue:
    project = project_with(uid)
    effects = [
        f"This removes {counted(project.pool.counts().machine, 'machine label')} from {project.platform.title}.",
        "Those that a person has edited, or is working on, stay. So do all of people's own annotations.",
    ]
    confirm("Withdraw the machine labels?", effects, "Withdraw them", url_for(".finish", uid=uid))
    project.start_errand("Withdrawing", "finish", lambda progress: verdicts.undone_lines(project.undo_finish(progress)))
    return done(project, "finish")
