"""Holds each folder to what docs/architecture.md says that it knows nothing of."""

import ast
from pathlib import Path

import pytest

_EDGES = {"service", "connect", "dashboard", "cli"}
_HTTP_AND_SQL = {"flask", "requests", "sqlalchemy", "store", "platforms"} | _EDGES
FORBIDDEN = {
    "platforms": {"numpy", "torch", "araida", "encoders", "heads", "tasks", "store"} | _EDGES,
    "tasks": _HTTP_AND_SQL,
    "encoders": {"araida", "heads", "tasks"} | _HTTP_AND_SQL,
    "bases": {"araida", "store", "tasks", "flask"} | _EDGES,
    "heads": {"araida", "tasks"} | _HTTP_AND_SQL,
    "araida": {"tasks", "writing"} | _HTTP_AND_SQL,
    "triage": {"araida", "tasks"} | _HTTP_AND_SQL,
    "writing": _HTTP_AND_SQL,
    "store": {"platforms", "torch"} | _EDGES,
    "files": {"torch", "store"} | _EDGES,
}


@pytest.mark.parametrize("folder", FORBIDDEN)
def test_imports_point_one_way(folder):
    paths = list(Path("recommender", folder).rglob("*.py"))
    nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))]
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [name.name for node in nodes if isinstance(node, ast.Import) for name in node.names]
    assert modules
    assert not {module.removeprefix("recommender.").partition(".")[0] for module in modules} & FORBIDDEN[folder]
