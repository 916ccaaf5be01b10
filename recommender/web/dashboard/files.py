"""Importing a labelled file, and exporting the labels, the corpus and its report."""

import io
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from flask import request, send_file
from flask.typing import ResponseReturnValue
from werkzeug.utils import secure_filename

from recommender.datasets.dataset import Dataset, Options
from recommender.datasets.reading import read_dataset
from recommender.domain.progress import Progress
from recommender.errors import BadInputError, counted, shorten
from recommender.evaluation.corpus_report import report_on
from recommender.projects.model_file import save_model
from recommender.projects.project import Project
from recommender.store.targets import targets_of
from recommender.web.dashboard import forms
from recommender.web.dashboard.shared import blaming, done, pages, project_with, show


@pages.get("/projects/<uid>/files")
def files(uid: str) -> ResponseReturnValue:
    project = project_with(uid)
    return show(project, "files", export=_fitted(forms.Export(), project), upload=_fitted(forms.Import(), project))


@pages.get("/projects/<uid>/files/<any(corpus, annotations, report, model):what>")
def download(uid: str, what: str) -> ResponseReturnValue:
    project = project_with(uid)
    if not (form := _fitted(forms.Export(request.args), project)).validate():
        return show(project, "files", export=form, upload=_fitted(forms.Import(), project))
    control, ending = form.data.get("control"), "html" if what == "report" else form.ending.data
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{secure_filename(project.title) or 'project'}-{what}.{ending}")
        if what == "model":
            save_model(project, path := path.with_suffix(".araida"), control)
        elif what == "annotations":
            project.export(path, control)
        elif what == "corpus":
            project.corpus(control).write(path)
        else:
            path.write_text(report_on(project, project.corpus(control)), encoding="utf-8")
        if len(written := [*Path(folder).iterdir()]) > 1:
            with zipfile.ZipFile(path := path.with_suffix(".zip"), "w", zipfile.ZIP_DEFLATED) as archive:
                for one in written:
                    archive.write(one, one.name)
        return send_file(io.BytesIO(path.read_bytes()), as_attachment=True, download_name=path.name)


@pages.post("/projects/<uid>/files")
def import_file(uid: str) -> ResponseReturnValue:
    project = project_with(uid)
    if (form := _fitted(forms.Import(request.form or None), project)).validate():
        control = form.data.get("control")
        with blaming(form.file):
            lost = project.overwritten_by(dataset := _uploaded(form), control)
            if lost and not form.overwrite.data:
                form.overwrite.errors = [
                    f"Nothing was imported. This file would replace the earlier label of {counted(len(lost), 'item')}, "
                    f"such as “{shorten(' | '.join(lost[0].document.texts.values()))}”. "
                    "To do that, tick this box and choose the file again."
                ]
    if form.errors:
        return show(project, "files", export=_fitted(forms.Export(), project), upload=form)

    def work(progress: Progress) -> Iterator[str]:
        with progress("Storing the labels", 0):
            held = project.import_dataset(dataset, control)
        yield f"Read {counted(len(dataset.entries), 'item')}. The project now holds {held:,} from files."
        with progress("Learning", 0):
            project.fit()

    project.start_errand("Importing", "files", work)
    return done(project, "files")


def _uploaded(form: Any) -> Dataset:
    if not (file := request.files.get("file")) or not file.filename:
        raise BadInputError("Choose a file.")
    texts = filter(None, (form.text.data, form.data.get("second_text")))
    with tempfile.TemporaryDirectory() as folder:
        # The reader goes by the name's ending, and quotes the name in its errors.
        name = secure_filename(file.filename)[-100:]
        file.save(path := Path(folder, name if "." in name else f"file.{name}"))
        return read_dataset(path, Options(tuple(texts), form.label.data or None, form.encoding.data))


def _fitted(form: Any, project: Project) -> Any:
    """Return a form without the fields that this project has no use for."""
    targets = targets_of(project.log)
    if len(targets) > 1:
        form.control.choices = [target.name for target in targets]
    else:
        del form.control
    if "second_text" in form and all(len(target.fields) < 2 for target in targets):
        del form.second_text
    return form
