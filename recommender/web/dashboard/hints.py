"""What the team knows about its labels: descriptions, example phrases and keywords."""

from typing import Any

from flask import request
from flask.typing import ResponseReturnValue

from recommender.config import Hint
from recommender.projects.hinting import hints_by_label, save_hint
from recommender.web.dashboard import forms
from recommender.web.dashboard.shared import blaming, done, listing, pages, project_with, show


@pages.route("/projects/<uid>/hints", methods=["GET", "POST"])
def hints(uid: str) -> ResponseReturnValue:
    project, label = project_with(uid), request.args.get("label", "")
    held = hints_by_label(project)
    form = forms.Hint(request.form or None, data=_as_typed(label, held.get(label) or Hint()))
    if request.method == "POST" and form.validate():
        phrases = {name: forms.lines_in(form[name]) for name in ("examples", "keywords")}
        with blaming(form.label):
            save_hint(project, form.label.data, {"description": form.description.data, **phrases})
            return done(
                project, "hints", f"The hints for {form.label.data} are saved. They count from the next item on."
            )
    unused = [name for name, hint in project.settings.hints.items() if hint not in held.values()]
    return show(
        project, "hints", form=form, labels=listing("labels", [*held.items()], lambda row: row[0]), unused=unused
    )


def _as_typed(label: str, hint: Hint) -> dict[str, Any]:
    phrases = {"examples": "\n".join(hint.examples), "keywords": "\n".join(hint.keywords)}
    return {"label": label, "description": hint.description, **phrases}
