"""Every public name documents its parameters, and has an example that runs."""

import doctest
import inspect
import re

import pytest

import napari_egsis as egsis


def public():
    for name in egsis.__all__:
        yield name, (value := getattr(egsis, name))
        for member in vars(value) if inspect.isclass(value) else ():
            if not member.startswith("_") and inspect.isroutine(getattr(value, member)):
                yield f"{name}.{member}", getattr(value, member)


PUBLIC = dict(public())


@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs(name):
    if name == "train":
        pytest.importorskip("torch")
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, 0)
    report = []
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example, out=report.append)
    assert attempted, "It has no example."
    assert not failed, "".join(report)


@pytest.mark.parametrize("name", [name for name in PUBLIC if name != "InputError"])
def test_each_parameter_is_documented_in_order(name):
    text = inspect.getdoc(PUBLIC[name])
    section = re.search(r"^(?:Parameters|Attributes)\n-+\n(.*?)\n\n", text, re.M | re.S)[1]
    documented = ", ".join(re.findall(r"^(\w[\w, ]*) : ", section, re.M)).split(", ")
    parameters = inspect.signature(PUBLIC[name]).parameters
    assert documented == [p for p in parameters if p != "self" and not p.startswith("_")]
