"""Write README.md and its figure from the stored cells and outputs of nbs/index.ipynb."""

import base64
import json
import posixpath
import re
from pathlib import Path

ROOT, FIGURE = Path(__file__).parents[1], "docs/example.png"


def from_root(markdown):
    """Links in the notebook start from nbs/."""
    return re.sub(
        r"(?<=\]\()(?![a-z]+:|#)[^)]+",
        lambda link: posixpath.normpath(f"nbs/{link[0]}"),
        markdown,
    )


def blocks(cell):
    source = "".join(cell["source"])
    if cell["cell_type"] == "markdown":
        yield from_root(source)
        return
    options = dict(re.findall(r"^#\| ([\w-]+):? ?(.*)", source, re.MULTILINE))
    if "hide" not in options and options.get("echo") != "false":
        yield "```python\n" + re.sub(r"^#\|.*\n", "", source, flags=re.MULTILINE) + "\n```"
    for data in (output["data"] for output in cell["outputs"]):
        if "image/png" in data:
            (ROOT / FIGURE).write_bytes(base64.b64decode(data["image/png"]))
            yield f"![{json.loads(options['fig-alt'])}]({FIGURE})"
        else:
            yield from_root("".join(data["text/markdown"]))


if __name__ == "__main__":
    cells = json.loads((ROOT / "nbs/index.ipynb").read_text(encoding="utf-8"))["cells"]
    text = "\n\n".join(block for cell in cells for block in blocks(cell))
    note = "<!-- Written by `make readme` from nbs/index.ipynb. -->"
    (ROOT / "README.md").write_text(f"{note}\n{text}\n", encoding="utf-8")
