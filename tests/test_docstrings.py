"""Every public name is documented. pytest's --doctest-modules runs the examples."""

import doctest

import pytest

import transqr
from docs.reference import PUBLIC, entries, find, methods, parameters, sections

NAMES = [name for names in PUBLIC.values() for name in names]


def test_the_reference_has_every_top_level_name():
    assert {name for name in NAMES if "." not in name} == set(transqr.__all__)


@pytest.mark.parametrize("name", NAMES)
def test_the_docstring_has_every_parameter_and_an_example(name):
    thing = find(name)
    parts = sections(thing)
    assert parts[""]
    described = [names for names, _, _ in entries(parts.get("Parameters", ""))]
    described = {name.lstrip("*") for names in described for name in names.split(", ")}
    assert described == {parameter.name for parameter in parameters(thing)}
    examples = doctest.DocTestParser().get_examples(parts.get("Examples", ""))
    assert examples and not any(example.options.get(doctest.SKIP) for example in examples)
    assert all(method.__doc__ for method in methods(thing).values())
