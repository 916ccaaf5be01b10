"""Writes a project's resolved corpus, and a one-page report on it."""

from datetime import UTC, datetime
from pathlib import Path

from recommender.evaluation.pages import render
from recommender.files.output import replacing
from recommender.projects.corpus import Corpus
from recommender.projects.project import Project


def report_path(path: Path) -> Path:
    return path.with_name(f"{path.stem}-report.html")


def report_on(project: Project, corpus: Corpus) -> str:
    """Return the report as one self-contained page. It names no annotator, because it is made to be handed on."""
    return render("corpus.html", status=project.status(), summary=corpus.summary(), today=datetime.now(UTC))


def export_resolved(project: Project, path: Path, control: str | None = None) -> int:
    """Write the corpus to a file, and the report beside it. Return the number of rows."""
    corpus = project.corpus(control)
    report, count = report_on(project, corpus), corpus.write(path)
    with replacing(report_path(path)) as draft:
        draft.write_text(report, encoding="utf-8")
    return count
