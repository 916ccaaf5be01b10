"""A project's plan, renaming labels, and forgetting."""

from typing import Any

from flask import abort, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import MultiDict
from wtforms import SelectChoice

from recommender.config import budget_of
from recommender.domain.documents import Span
from recommender.errors import counted, shorten
from recommender.projects.planning import UNSET
from recommender.projects.project import Project
from recommender.store.directory import entries_by_author, entry_with
from recommender.store.targets import targets_of
from recommender.tasks.explanation import summary_of
from recommender.web.dashboard import forms
from recommender.web.dashboard.shared import blaming, confirm, done, pages, project_with, show

_FOR_GOOD = (
    "This cannot be undone. The platform keeps its own copy, but that is not learnt again unless someone edits it."
)


@pages.route("/projects/<uid>/settings", methods=["GET", "POST"])
def settings(uid: str) -> ResponseReturnValue:
    project = project_with(uid)
    form = _plan_form(project, request.form or None)
    if request.method == "POST" and form.validate():
        changes, is_new = _changes(project, form), form.new_audit.data
        with blaming(form.audit):
            project.checked_plan(changes, new_audit=is_new)
        if not form.errors:
            if is_new:
                effects = [
                    f"The audit of {counted(project.pool.counts().audit, 'item')} no longer counts towards a bound.",
                    "Its labels stay in the corpus. A new audit is drawn among the open items, for experts to answer.",
                ]
                confirm("Draw the audit afresh?", effects, "Draw a new audit", url_for(".settings", uid=uid))
            with blaming(form.others if form.others.data else form.experts):
                project.plan(changes, new_audit=is_new)
                return done(project, "settings", "The plan is saved. The queue follows it in a moment.")
    return _show(project, plan=form)


@pages.post("/projects/<uid>/rename")
def rename(uid: str) -> ResponseReturnValue:
    project, form, control = project_with(uid), forms.Rename(request.form or None), request.form.get("target")
    if "undo" in request.form:
        project.rename([old := request.form["undo"]], None, control=control)
        return done(project, "settings", f"Annotations with {old} now count as they were given.")
    if form.validate():
        offered = [name for one in project.target_named(control).labels or () for name in (one.value, one.name)]
        with blaming(form.new if offered and form.new.data not in offered else form.old):
            project.rename([form.old.data], form.new.data, control=control)
            return done(project, "settings", f"Annotations with {form.old.data} now count as {form.new.data}.")
    return _show(project, rename=form, renamed=control)


@pages.post("/projects/<uid>/forget/annotation")
def forget_annotation(uid: str) -> ResponseReturnValue:
    """The list of mistakes also names a `target` and a place, so that only one label is forgotten."""
    project, form, target = project_with(uid), forms.ForgetAnnotation(request.form or None), request.form.get("target")
    if not form.validate() or not (entry := entry_with(project.log, form.entry.data)):
        form.entry.errors = form.entry.errors or ["The project holds no such annotation."]
        return _show(project, forget=form)
    what, page = ("label", "annotators") if target else ("annotation", "settings")
    labels = request.form.get("label") or summary_of(entry.marks, entry.document, targets_of(project.log))
    text = request.form.get("text") or shorten(" | ".join(entry.document.texts.values()), 160)
    effects = [f"{project.name_of(entry.author) or 'Someone'} labelled “{text}” as {labels}.", _FOR_GOOD]
    confirm(f"Forget this {what}?", effects, f"Forget the {what}", url_for(f".{page}", uid=uid))
    project.forget(entry.key, target, *map(_span_in_form, ("span", "to")))
    return done(project, page, f"The {what} is forgotten.")


@pages.post("/projects/<uid>/forget/annotator")
def forget_annotator(uid: str) -> ResponseReturnValue:
    project, author = project_with(uid), request.form.get("annotator", "")
    count = entries_by_author(project.log).get(author) or abort(400, "The project holds no label of that annotator.")
    effects = [f"This forgets {counted(count, 'annotation')}, and all that was learnt from them.", _FOR_GOOD]
    question = f"Forget all that {project.name_of(author)} has labelled?"
    confirm(question, effects, "Forget the annotator", url_for(".settings", uid=uid))
    return done(project, "settings", f"Forgot {counted(project.forget_annotator(author), 'annotation')}.")


@pages.post("/projects/<uid>/forget/project")
def forget_project(uid: str) -> ResponseReturnValue:
    project = project_with(uid)
    count = counted(sum(entries_by_author(project.log).values()), "annotation")
    effects = [f"This forgets {count}, all texts, the plan, the audit, the certificates and the connection.", _FOR_GOOD]
    confirm(f"Forget all of {project.title}?", effects, "Forget the project", url_for(".settings", uid=uid))
    project.forget_all()
    return done(project, "settings", "The project's labels and texts are forgotten.")


def _show(project: Project, **given: Any) -> ResponseReturnValue:
    usual = {"plan": _plan_form(project), "blank": forms.Rename(), "forget": forms.ForgetAnnotation()}
    connect_url = url_for(".connect", platform=project.log.endpoint.platform, uid=project.log.uid)
    return show(project, "settings", None, targets=project.targets(), connect_url=connect_url, **usual | given)


def _plan_form(project: Project, sent: MultiDict[str, str] | None = None) -> Any:
    plan = project.current_plan()
    budget = f"{100 * budget:g}%" if isinstance(budget := plan["budget"], float) else str(budget or "")
    form = forms.Plan(sent, data=plan | {"budget": budget, "audit": round(100 * plan["audit_share"], 4)})
    form.experts.choices = [SelectChoice(user, project.name_of(user)) for user in project.known_users]
    if not project.log.takes_unfinished_work:
        del form.share_memory
    return form


def _changes(project: Project, form: Any) -> dict[str, Any]:
    """Return the plan's keys as the form has them. A share that was left as it is must not be ordered anew."""
    plan = {
        "experts": [*form.experts.data, *forms.names_in(form.others)],
        "share_memory": form.data.get("share_memory"),
    }
    with blaming(form.budget):
        plan["budget"] = budget_of(form.budget.data) if form.budget.data else UNSET
    if form.new_audit.data or form.audit.data != round(100 * project.auditor.share(), 4):
        plan["audit_share"] = form.audit.data / 100
    return plan


def _span_in_form(name: str) -> Span | None:
    start, end = request.form.get(f"{name}_start", type=int), request.form.get(f"{name}_end", type=int)
    return None if start is None or end is None else (start, end)
