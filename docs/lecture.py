"""What the course's lectures share: listings of the package's source, and tables of means."""

import ast
import inspect
from textwrap import dedent

import pandas as pd
from IPython.display import Markdown

from docs.reference import find, page


def code_of(name):
    """The source of a function, less its docstring."""
    function = find(name)
    source = dedent(inspect.getsource(getattr(function, "py_func", function)))
    lines, (definition,) = source.splitlines(), ast.parse(source).body
    if ast.get_docstring(definition):
        docstring = definition.body[0]
        del lines[docstring.lineno - 1 : docstring.end_lineno]
    return lines


def line_with(fragment, lines):
    found = [number for number, line in enumerate(lines) if fragment in line]
    if len(found) != 1:
        raise LookupError(f"{len(found)} lines hold {fragment!r}; the lecture expects one.")
    return found[0]


def listing(name, steps=None, since=None, until=None):
    """A function as Markdown, with a link to its page.

    `since` and `until` are fragments of the first and last lines to show.
    `steps` maps a fragment of a line to the comment that goes above that line.
    """
    lines = code_of(name)
    if until:
        lines = lines[: line_with(until, lines) + 1]
    if since:
        lines = dedent("\n".join(lines[line_with(since, lines) :])).splitlines()
    for fragment, step in (steps or {}).items():
        number = line_with(fragment, lines)
        indent = len(lines[number]) - len(lines[number].lstrip())
        lines.insert(number, f"{' ' * indent}# ▸ {step}")
    code = "\n".join(lines)
    link = f"[`{name.rpartition('.')[2]}`]({page(name)})"
    return Markdown(f"From the source of {link}:\n\n```python\n{code}\n```\n\n")


def means(draws, digits=2):
    """Each column's mean over the draws, with its standard error, as text."""
    draws = pd.DataFrame(draws).astype(float)
    return draws.apply(lambda c: f"{c.mean():.{digits}f} ± {c.sem():.{digits}f}")


def clearly_below(first, second):
    """Whether the mean of `first` is below that of `second` by two paired standard errors."""
    gaps = pd.Series(second - first)
    return gaps.mean() > 2 * gaps.sem()
