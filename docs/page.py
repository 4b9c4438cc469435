"""Quarto's notebook filter: turn nbdev's directives into Quarto's options.

It runs several times for each page, so it imports only the standard library.
"""

import ast
import base64
import html
import json
import re
import sys

DIRECTIVE = re.compile(r"^# ?\| (hide|default_exp|exports?)\b(?!:).*\n?", re.MULTILINE)
MATH = re.compile(r"(\$\$?[^$]+\$\$?)([,.;:?]?)")
BAR = re.compile(r"(?<!left)(?<!right)(?<!ig)(?<!ig[lr])\\\|")
OPENING = re.compile(r"\\[bB]ig(?=[(\[]|\\\{)")
CLOSING = re.compile(r"\\[bB]ig(?=[)\]]|\\\})")
DEFINED = re.compile(r"^(?:def|class) (\w+)", re.MULTILINE)
ANSWER = "#### Answer"
ANSWER_FOLD = '::::: {.callout-note title="Answer" collapse="true" icon="false"}'


def front_matter(opening):
    """A page opens with its title and a one-line quotation that sums it up."""
    title, summary = re.fullmatch(r"# (.+)\n\n> (.+)\n?", opening).groups()
    return f"---\ntitle: {json.dumps(title)}\nsubtitle: {json.dumps(summary)}\n---"


def shown(source):
    """A code cell as the reader sees it, or None. What `export` would hide is folded."""
    directives, code = DIRECTIVE.findall(source), DIRECTIVE.sub("", source)
    if "export" in directives and (names := DEFINED.findall(code)):
        summary = "Source of " + ", ".join(f"`{name}`" for name in names)
        return f"#| code-fold: true\n#| code-summary: {json.dumps(summary)}\n{code}"
    if "export" in directives and not re.search("^(from|import) ", code, re.MULTILINE):
        return f"#| code-fold: true\n#| code-summary: Source\n{code}"
    return code if set(directives) <= {"exports"} else None


def fold_docstrings(code):
    """The code with each long docstring cut to its first line, and Markdown that folds them."""
    lines, folds = code.splitlines(), []
    kinds = ast.FunctionDef | ast.ClassDef
    definitions = [node for node in ast.walk(ast.parse(code)) if isinstance(node, kinds)]
    for node in sorted(definitions, key=lambda node: -node.lineno):
        text = ast.get_docstring(node) or ""
        if "\n" in text:
            literal = node.body[0]
            summary = f'{" " * literal.col_offset}"""{text.splitlines()[0]}"""'
            lines[literal.lineno - 1 : literal.end_lineno] = [summary]
            title = f"<summary>Docstring of <code>{node.name}</code></summary>"
            body = f"<pre>{html.escape(text)}</pre>"
            folds.insert(0, f'<details class="docstring">{title}{body}</details>')
    return "\n".join(lines), "```{{=html}}\n{}\n```".format("\n".join(folds)) if folds else ""


def fold_answers(cells):
    """Fold each exercise's answer, which runs from its own heading to the next heading."""
    answering = False
    for cell in cells:
        heading = cell["cell_type"] == "markdown" and cell["source"].startswith("#")
        if heading and answering:
            yield markdown(f"{cell['id']}-end", ":::::")
        if heading and (answering := cell["source"].startswith(ANSWER)):
            cell = cell | {"source": cell["source"].replace(ANSWER, ANSWER_FOLD, 1)}
        yield cell
    if answering:
        yield markdown("last-answer-end", ":::::")


def markdown(name, source):
    return {"cell_type": "markdown", "id": name, "metadata": {}, "source": source}


def typeset(math):
    """One formula and the punctuation after it, written as browsers can set it."""
    formula, punctuation = math.groups()
    formula = BAR.sub(r"\\mathord{\\|}", formula)  # else it is spaced as a relation
    # A bracket of a fixed size shrinks when it carries an exponent.
    formula = CLOSING.sub(r"\\right", OPENING.sub(r"\\left", formula))
    return f"[{formula}{punctuation}]{{.unbroken}}" if punctuation else formula


def with_figure(cell):
    """Give a figure its natural size, and move what follows it out from under its caption."""
    outputs = cell.get("outputs", [])
    figures = [k for k, output in enumerate(outputs) if "image/png" in output.get("data", {})]
    for k in figures:
        pixels = int.from_bytes(base64.b64decode(outputs[k]["data"]["image/png"][:32])[16:20])
        outputs[k]["metadata"] = {"image/png": {"width": round(0.6 * pixels)}}
    if not figures or not (rest := outputs[figures[-1] + 1 :]):
        return [cell]
    after = {"id": f"{cell['id']}-rest", "source": "#| echo: false\npass", "outputs": rest}
    return [cell | {"outputs": outputs[: figures[-1] + 1]}, cell | after]


def prepare(notebook):
    opening, *rest = notebook["cells"]
    cells = [opening | {"cell_type": "raw", "source": front_matter("".join(opening["source"]))}]
    for cell in rest:
        source = "".join(cell["source"])
        is_code, docstrings = cell["cell_type"] == "code", ""
        if is_code and "exports" in DIRECTIVE.findall(source):
            source, docstrings = fold_docstrings(source)
        if source := shown(source) if is_code else MATH.sub(typeset, source):
            cells += with_figure(cell | {"source": source})
        if docstrings:
            cells.append(markdown(f"{cell['id']}-docstrings", docstrings))
    cells = list(fold_answers(cells))
    for cell in cells:
        cell["source"] = cell["source"].splitlines(keepends=True)
    return notebook | {"cells": cells}


if __name__ == "__main__":
    json.dump(prepare(json.load(sys.stdin)), sys.stdout)
