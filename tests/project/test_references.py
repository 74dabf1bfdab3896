"""A large image is known by a few windows, which must not take one channel for another."""

import dask.array
import numpy as np
import pytest
import tifffile

from napari_egsis.project.images import Origin, Pixels
from napari_egsis.project.storage.references import load, reference_to

STORED = np.random.default_rng(0).integers(0, 999, (6, 6, 100, 100), np.uint16)


@pytest.fixture(autouse=True)
def _large(monkeypatch):
    monkeypatch.setattr("napari_egsis.io.source.image.IN_MEMORY_BYTES", 1000)


def referred(tmp_path, stored, shown):
    tifffile.imwrite(path := tmp_path / "a.tif", stored, photometric="minisblack")
    return reference_to(Pixels.of((shown,), Origin(path)), thorough=True)


@pytest.mark.parametrize(
    "shown", [STORED, STORED.swapaxes(0, 1), STORED.swapaxes(2, 3), STORED[:, 4], STORED[None, 2]]
)
def test_the_layers_pixels_come_back(tmp_path, shown):
    pixels = Pixels((shown.shape,), "uint16", None, reference=referred(tmp_path, STORED, shown))
    load(pixels)
    np.testing.assert_array_equal(pixels.levels[0], shown)


def test_other_pixels_and_alike_channels_are_not_referred_to(tmp_path):
    edited = STORED.copy()
    edited[0, 0, 0, 0] += 1
    assert referred(tmp_path, STORED, edited) is None
    sparse = np.zeros_like(STORED)
    sparse[0, 1, 0, 0] = 9
    assert referred(tmp_path, sparse, dask.array.from_array(sparse[:, 1])) is None
