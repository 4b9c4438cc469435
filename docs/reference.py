"""The public names, and their docstrings as Markdown."""

import inspect
import pkgutil
import re
from importlib import import_module
from pathlib import Path
from textwrap import dedent, indent

from transqr import plotting

ROOT = Path(__file__).parents[1]
PUBLIC = {
    "Estimators": [
        "TransferQuantileRegressor",
        "HierarchicalQuantileRegressor",
        "SmoothedQuantileRegressor",
        "sqr_path",
    ],
    "Evidence and uncertainty": [
        "compare_transfer",
        "TargetKFold",
        "coefficient_table",
        "wald_test",
        "ConformalIntervalRegressor",
    ],
    "Sources without rows": ["summarize_source", "SourceSummary"],
    "Plots": [f"plotting.{name}" for name in vars(plotting) if name.startswith("plot_")],
    "Data": ["datasets.load_crime", "datasets.make_transfer_regression"],
    "The transfer paper's algorithms": [
        "transfer.oracle_trans_sqr",
        "transfer.detect_sources",
        "transfer.trans_sqr",
        "transfer.oracle_trans_sqr_l0",
        "validation.make_sample",
        "settings.Settings",
    ],
    "Chi's Lasso, and the theory": [
        "BoundedLasso",
        "losses.Loss",
        "losses.Link",
        "theory.run_checks",
    ],
}


def find(name):
    return pkgutil.resolve_name(f"transqr.{name}")


def page(name):
    """The notebook that defines a name, as a link from another folder of nbs/."""
    source = inspect.getsource(import_module(find(name).__module__))
    return ".." + re.search(r"File to edit: \S*nbs(/\S+\.ipynb)", source)[1]


def sections(thing):
    """A numpydoc docstring by heading. The text before the first is under ""."""
    parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(thing) or "", flags=re.MULTILINE)
    return dict(zip(["", *parts[1::2]], map(str.strip, parts[::2])))


def methods(thing):
    """An estimator's or splitter's public methods, less those that scikit-learn supplies."""
    if not any(hasattr(thing, name) for name in ("fit", "split", "save")):
        return {}
    owners = [base for base in thing.__mro__ if base.__module__.startswith("transqr")]
    names = [
        name for base in owners for name in vars(base) if not name.startswith(("_", "set_"))
    ]
    return {name: getattr(thing, name) for name in names if callable(getattr(thing, name))}


def parameters(thing):
    return [p for p in inspect.signature(thing).parameters.values() if p.name != "self"]


def signature(name, thing):
    bare = inspect.Signature([p.replace(annotation=p.empty) for p in parameters(thing)])
    return name + re.sub(r"<ufunc '(\w+)'>", r"np.\1", str(bare))


def entries(text):
    """Each `name : type` line of a section, with the lines that are indented under it."""
    for head, body in re.findall(r"^(\S.*)\n?((?: .*\n?)*)", text, re.MULTILINE):
        names, _, kind = head.partition(" : ")
        yield names, kind, dedent(body).strip()


def _section(heading, text):
    if heading == "Examples":
        return f"```python\n{text}\n```"
    if heading == "Returns":
        found = (f"**Returns** {names} {kind}\n\n{body}" for names, kind, body in entries(text))
        return "\n\n".join(found).replace("\n``", "\\\n``")
    if heading not in ("Parameters", "Attributes"):
        return text.replace(" ::\n", "\n")
    lines = []
    for names, kind, body in entries(text):
        names = ", ".join(f"`{name}`" for name in names.split(", "))
        lines.append(f"- {names}" + (f" [{kind}]{{.kind}}" if kind else ""))
        lines[-1] += "\\\n" + indent(body, "  ") if body else ""
    return f"**{heading}**\n\n" + "\n".join(lines)


def _docstring(thing):
    return "\n\n".join(_section(*section) for section in sections(thing).items())


def entry(name):
    thing, short = find(name), name.rpartition(".")[2]
    parts = [
        f"### {short} {{#{short.lower()}}}",
        f"```{{.python .signature}}\n{signature(f'transqr.{name}', thing)}\n```",
        _docstring(thing),
    ]
    for title, method in methods(thing).items():
        parts.append(f"::: method\n`.{signature(title, method)}`\n\n{_docstring(method)}\n:::")
    return "\n\n".join([*parts, f"[How it works, and its source]({page(name)})"])


def manual():
    return "\n\n".join(
        "\n\n".join([f"## {heading}", *map(entry, names)]) for heading, names in PUBLIC.items()
    )


def trace(results):
    """A table from each result to its functions and tests, all of which must exist."""
    lines = [
        "| Result | Code | Tests, in `tests/` |",
        "|---|---|---|",
    ]
    for result, (names, tests) in results.items():
        code = [
            f'[`{name.rpartition(".")[2]}`]({page(name)} "transqr.{name}")'
            for name in names.split()
        ]
        for file, _, test in (test.partition("::") for test in tests.split()):
            if f"def {test}(" not in (ROOT / "tests" / file).read_text():
                raise LookupError(f"tests/{file} has no {test}")
        checks = [f"`{test}`" for test in tests.split()]
        lines.append(f"| {result} | {'<br>'.join(code)} | {'<br>'.join(checks)} |")
    return "\n".join(lines)
