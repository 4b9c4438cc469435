"""Imports run down the folders and, inside each, down the notebooks' numbers."""

import ast
import re
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = [
    *("_core", "matrix", "objective", "solver", "tuning", "frames"),
    *("hierarchical", "sites", "transfer", "bounded", "inference", "plotting", "theory"),
]
FILES = {
    ".".join(file.relative_to(ROOT).with_suffix("").parts[1:]): file
    for file in sorted((ROOT / "transqr").rglob("*.py"))
    if file.read_text() and file.stem != "_modidx"
}
NOTEBOOKS = {
    name: Path(re.search(r"File to edit: \S*nbs/(\S+\.ipynb)", file.read_text())[1])
    for name, file in FILES.items()
}


def imports(name):
    """The package's modules that this one imports, inside functions too."""
    package = ["transqr", *name.split(".")[:-1]]
    for node in ast.walk(ast.parse(FILES[name].read_text())):
        if isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else []
            base += node.module.split(".") if node.module else []
            paths = [[*base, alias.name] for alias in node.names]
        else:
            paths = (
                [a.name.split(".") for a in node.names] if isinstance(node, ast.Import) else []
            )
        for _, *path in (path for path in paths if path[0] == "transqr"):
            choices = path, [*path, "__init__"], path[:-1], [*path[:-1], "__init__"]
            yield next(found for found in map(".".join, choices) if found in FILES)


GRAPH = {name: set(imports(name)) - {name} for name in FILES}


def folder(name):
    return name.rpartition(".")[0]


def upward(graph):
    """The pairs (importer, imported) that break the order, directly or through other modules."""
    reached, faults = {}, []
    for name in TopologicalSorter(graph).static_order():
        reached[name] = graph[name].union(*(reached[used] for used in graph[name]))
        for used in reached[name]:
            if not (folder(name) and folder(used)) or name.endswith("__init__"):
                continue
            places = [(LAYERS.index(folder(m)), NOTEBOOKS[m].name) for m in (used, name)]
            if places[0] > places[1]:
                faults.append((name, used))
    return faults


def test_imports_run_downward():
    assert upward(GRAPH) == []


@pytest.mark.parametrize(
    "importer, imported",
    [
        ("_core.limits", "objective.kernels"),
        ("objective.kernels", "objective.penalties"),
        ("matrix.design", "settings"),
    ],
)
def test_an_upward_import_is_found(importer, imported):
    assert upward(GRAPH | {importer: GRAPH[importer] | {imported}})


def test_a_cycle_is_found():
    with pytest.raises(CycleError):
        upward(GRAPH | {"settings": {"regressor"}})


def test_the_top_is_small_and_every_folder_is_a_layer():
    assert sum(not folder(name) for name in FILES) <= 20
    assert {folder(name) for name in FILES} == {"", *LAYERS}


@pytest.mark.parametrize("name", FILES)
def test_a_notebook_is_named_and_placed_as_its_module(name):
    module = name.rpartition(".")[2]
    stem = (folder(name) or "transqr") if module == "__init__" else module.strip("_")
    assert re.fullmatch(rf"\d\d_{stem}", NOTEBOOKS[name].stem)
    assert NOTEBOOKS[name].parent == Path(folder(name).lstrip("_"))
