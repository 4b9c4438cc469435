"""The checks that guard the site and the README can fail."""

import re

import pytest

from docs.links import faults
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
