"""Quarto's post-render step: make the site work from a file, and without a network.

A page opened from a file may not fetch data or import modules, but it may load plain scripts.
So the search index and Quarto's one module become plain scripts.
"""

import os
import re
from pathlib import Path

MODULES = re.compile(
    r'<script src="([./]*site_libs)/quarto-html/quarto\.js" type="module"></script>\n'
    r'<script src="[^"]*/tabsets\.js" type="module"></script>'
)
# Quarto adds jQuery and RequireJS to any page with a DataFrame, which uses neither.
UNUSED = re.compile(
    r'<script src="https://cdn\.[^"]*/(jquery|require)\.min\.js"[^>]*></script>'
    r"|<script [^>]*>define\('jquery'.*?</script>"
)


def write_scripts(site):
    libraries = site / "site_libs"
    tabsets = (libraries / "quarto-html/tabsets/tabsets.js").read_text(encoding="utf-8")
    _import, quarto = (libraries / "quarto-html/quarto.js").read_text("utf-8").split("\n", 1)
    search = Path(__file__).with_name("search.js").read_text(encoding="utf-8")
    tabsets = tabsets.replace("export function", "function")
    script = f"{search}\n(() => {{\n{tabsets}\nconst tabsets = {{ init }};\n{quarto}\n}})();\n"
    (libraries / "offline.js").write_text(script, encoding="utf-8")
    index = (site / "search.json").read_text(encoding="utf-8")
    (site / "search-index.js").write_text(f"var searchDocuments = {index};", encoding="utf-8")


def with_plain_scripts(html):
    return UNUSED.sub("", MODULES.sub(r'<script src="\1/offline.js" defer></script>', html))


if __name__ == "__main__":
    site = Path(os.environ["QUARTO_PROJECT_OUTPUT_DIR"])
    write_scripts(site)
    for page in site.rglob("*.html"):
        page.write_text(with_plain_scripts(page.read_text(encoding="utf-8")), encoding="utf-8")
