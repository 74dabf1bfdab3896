"""Where an object's end is uncertain, Python and the command ask for a correction."""

import subprocess
import sys

import numpy as np
import pytest
import tifffile

import napari_egsis as egsis
from tests.engine.propagation.test_propagation import (
    STRAIGHT,
    THICK,
    Z,
    dabbed,
    disks,
    iou,
    marked,
    photographed,
)

pytestmark = pytest.mark.filterwarnings("error:An object may not")
SEEDS, INTERRUPTED = marked(2, (28, 20)), photographed(STRAIGHT & (Z != 5))


def test_the_slice_on_which_an_object_is_lost_is_named():
    with pytest.warns(UserWarning, match="may not really end at slice 5[.]") as said:
        egsis.segment(INTERRUPTED, SEEDS, spacing=THICK)
    assert said[0].filename == __file__
    with pytest.warns(UserWarning, match="slices 1, 5[.]") as said:
        egsis.Segmenter(photographed(STRAIGHT & (Z % 4 != 1)), spacing=THICK).segment(SEEDS)
    assert said[0].filename == __file__


def test_background_there_answers_the_question():
    labels = egsis.segment(INTERRUPTED, dabbed(SEEDS, 5, (28, 20), 1), spacing=THICK)
    assert iou(labels == 2, STRAIGHT & (Z < 5)) > 0.95


def test_nothing_is_asked_about_an_object_that_tapers_or_leaves_the_volume():
    cone = disks(28, 20, np.array([10, 10, 10, 9, 8, 6.5, 4.5, 0, 0])[Z])
    assert iou(egsis.segment(photographed(cone), SEEDS, spacing=THICK) == 2, cone) > 0.95


def test_the_command_asks_too(tmp_path):
    paths = [str(tmp_path / f"{name}.tif") for name in ("image", "seeds", "out")]
    for path, data in zip(paths, (INTERRUPTED, SEEDS), strict=False):
        tifffile.imwrite(path, data, metadata={"axes": "ZYX"})
    script = "from napari_egsis.cli.commands import main; main()"
    command = [sys.executable, "-c", script, "segment", *paths[:2], "-o", paths[2]]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert "Warning: An object may not really end at slice 5." in done.stderr
