"""The links outside docs/ lead somewhere. `mkdocs build --strict` checks those inside it."""

import re

import pytest

import napari_egsis as egsis
from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md"]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)


def links(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page.resolve(), anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_has_its_file_and_heading(page):
    broken = [
        f"{path.name}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_reference_has_every_public_name():
    listed = re.findall(r"^::: napari_egsis\.(\w+)$", prose(ROOT / "docs/reference.md"), re.M)
    assert sorted(listed) == sorted(egsis.__all__)
