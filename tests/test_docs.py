"""The checks that guard the site and the README can fail."""

import json
import re

import pytest

from docs.lecture import listing
from docs.links import faults
from docs.offline import with_plain_scripts
from docs.page import prepare
from docs.reference import ROOT, trace


@pytest.mark.parametrize("name", ["README.md", "CONTRIBUTING.md"])
def test_links_work_from_the_root(name):
    links = re.findall(r"\]\(([^)#:]+)[)#]", (ROOT / name).read_text(encoding="utf-8"))
    assert links and [link for link in links if not (ROOT / link).is_file()] == []


@pytest.mark.parametrize(
    "html, count",
    [
        ('<a href="b.html#here"><a href="https://example.org/x"><a href="#">', 0),
        ('<a href="c.html">', 1),
        ('<a href="b.html#there">', 1),
        ('<img src="lost.png">', 1),
        ('<a class="quarto-xref"><span class="quarto-unresolved-ref">', 1),
        ('<span class="math inline">', 1),
        ('<script src="b.html" type="module"></script>', 1),
        ('<script src="https://example.org/x.js"></script>', 1),
    ],
)
def test_a_broken_page_is_found(tmp_path, html, count):
    (tmp_path / "a.html").write_text(html)
    (tmp_path / "b.html").write_text('<h2 id="here">')
    assert len(list(faults(tmp_path))) == count


def test_the_table_of_results_refuses_a_name_that_is_gone():
    with pytest.raises(AttributeError, match="gone"):
        trace({"A result": ("objective.kernels.gone", "test_transfer.py::test_algorithm_1")})
    with pytest.raises(LookupError, match="test_gone"):
        trace({"A result": ("objective.kernels.check_loss", "test_transfer.py::test_gone")})


def test_a_page_is_given_scripts_that_load_from_a_file():
    html = (
        '<script src="https://cdn.example.org/jquery@3/jquery.min.js" defer></script>'
        '<script src="../site_libs/quarto-html/quarto.js" type="module"></script>\n'
        '<script src="../site_libs/quarto-html/tabsets/tabsets.js" type="module"></script>'
    )
    assert with_plain_scripts(html) == '<script src="../site_libs/offline.js" defer></script>'


def rendered(*cells):
    """The cells after the title, given and returned as (kind, source)."""
    cells = [("markdown", "# Title\n\n> Summary"), *cells]
    cells = [{"cell_type": kind, "id": "a", "source": source} for kind, source in cells]
    return [(c["cell_type"], "".join(c["source"])) for c in prepare({"cells": cells})["cells"]][
        1:
    ]


def test_a_long_docstring_is_folded_and_a_short_one_stays():
    long = 'def f():\n    """Short.\n\n    If a < b.\n    """\n    return 1\n'
    short = 'def g():\n    """Kept."""'
    (_, code), (_, fold) = rendered(("code", f"#| exports\n{long}{short}"))
    assert code == f'def f():\n    """Short."""\n    return 1\n{short}'
    assert fold.count("<details") == 1 and "If a &lt; b." in fold


def test_an_answer_is_folded_up_to_the_next_heading():
    answer = [("markdown", "#### Answer\n\nBecause."), ("code", "# a comment")]
    cells = rendered(*answer, ("markdown", "### Exercise 2"), *answer)
    folded = ["::::: {.", "# a comm", ":::::"]
    assert [source[:8] for _, source in cells] == [*folded, "### Exer", *folded]


def test_a_listing_marks_its_steps_and_refuses_a_line_that_is_gone():
    text = listing("objective.kernels.check_loss", {"return u": "Step 1"}).data
    assert "    # ▸ Step 1\n    return u" in text and "Examples" not in text
    with pytest.raises(LookupError, match="gone"):
        listing("objective.kernels.check_loss", {"gone": "Step 1"})


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("nbs/course/*.ipynb"))[1:], ids=lambda p: p.stem
)
def test_a_lectures_stored_listings_are_the_present_source(path):
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    cells = [cell for cell in cells if "listing(" in "".join(cell["source"])]
    assert cells
    for cell in cells:
        stored = "".join(cell["outputs"][0]["data"]["text/markdown"])
        assert stored == eval("".join(cell["source"])).data, f"Run {path.name} again."
