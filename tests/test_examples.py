"""Each script in examples/ runs, and finds what it says it does."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.support import ROOT


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Runs a script in `tmp_path`, and gives its variables."""
    monkeypatch.chdir(tmp_path)
    return lambda name: runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")


def test_each_script_has_a_test_and_a_link():
    for path in (ROOT / "examples").glob("*.py"):
        assert f"test_{path.stem}" in globals()
        assert f"(examples/{path.name})" in (ROOT / "README.md").read_text("utf-8")


def test_photograph(run):
    run("photograph")
    opaque = np.array(Image.open("cup.png"))[..., 3] > 0
    assert opaque[120:160, 240:340].all()  # The coffee.
    assert not opaque[:, :30].any()  # The table.
    assert 0.35 < opaque.mean() < 0.6


def test_trimap(run):
    variables = run("trimap")
    assert variables["found"].iou > 0.95 > 0.8 > variables["baseline"].iou


def test_volume(run):
    variables = run("volume")
    assert variables["found"].iou > 0.9
    assert variables["size"] == pytest.approx(3023, rel=0.03)


def test_look_alikes(run):
    assert run("look_alikes")["counts"] == {"local": 1, "image": 12}


def test_plate(run):
    assert run("plate")["counts"] == [7, 10, 0]


def test_counting(run):
    assert run("counting")["table"]["area"].tolist() == pytest.approx([np.pi * 6**2] * 12, rel=0.1)


def test_tracking(run):
    assert run("tracking")["speeds"].tolist() == pytest.approx([6, 5, 10**0.5], rel=0.03)


def test_project(run, monkeypatch, tmp_path):
    stored = Path(__file__).parent / "stored/version-2-objects.egsis"
    monkeypatch.setattr(sys, "argv", ["project.py", str(stored), str(tmp_path / "objects.csv")])
    assert (
        len(run("project")["table"])
        == len((tmp_path / "objects.csv").read_text().splitlines()) - 1
        == 5
    )
