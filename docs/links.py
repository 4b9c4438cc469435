"""Fail if the rendered site has a dead link, a lost cross-reference or raw TeX.

Also if a page has a script that cannot load from a file, or without a network.
"""

import sys
from functools import cache
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

# Quarto marks each of these with a class, and carries on.
FAULTS = {"quarto-unresolved-ref": "an unresolved cross-reference", "math": "unconverted TeX"}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.ids, self.links, self.classes = set(), set(), set()
        self.online_scripts = []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        self.ids.add(attrs.get("id"))
        self.links.add(attrs.get("href") or attrs.get("src") or "")
        self.classes.update((attrs.get("class") or "").split())
        source = attrs.get("src") or ""
        if tag == "script" and (attrs.get("type") == "module" or urlsplit(source).netloc):
            self.online_scripts.append(source)


def faults(site):
    read, pages = cache(Page), sorted(site.resolve().rglob("*.html"))
    if not pages:
        yield site, "no pages"
    for path in pages:
        yield from ((path, FAULTS[name]) for name in read(path).classes & FAULTS.keys())
        for source in read(path).online_scripts:
            yield path, f"a script that needs a server: {source}"
        for link in map(urlsplit, read(path).links):
            if link.scheme or link.netloc:
                continue
            target = (path.parent / unquote(link.path)).resolve() if link.path else path
            if not target.exists() or target.suffix == ".ipynb":
                yield path, f"a dead link to {link.path}"
            elif link.fragment and unquote(link.fragment) not in read(target).ids:
                yield path, f"a dead link to {link.geturl()}"


if __name__ == "__main__":
    sys.exit("\n".join(f"{path}: {fault}" for path, fault in faults(Path(sys.argv[1]))) or 0)
