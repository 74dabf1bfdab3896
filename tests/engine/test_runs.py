"""Runs and working grids against plain array code."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.measure import label

from napari_egsis.core.window import Window
from napari_egsis.engine.runs import Runs, run_starts
from napari_egsis.engine.seeded.working_grid import WorkingGrid

generators = st.integers(0, 10_000).map(np.random.default_rng)


def painted_plane(rng):
    shape = rng.integers(1, 30, 2)
    return np.uint8(rng.integers(0, 3, shape) * (rng.random(shape) < rng.random()))


@pytest.mark.parametrize("dtype", [bool, np.uint8, ">i2", np.int64, np.float32])
@pytest.mark.parametrize("longest", [2, 900])
def test_runs_start_wherever_a_value_changes(dtype, longest, monkeypatch):
    monkeypatch.setattr("napari_egsis.engine.runs._MANY", 0)
    rng, count = np.random.default_rng(0), 400_000 // longest
    flat = np.repeat(rng.choice([0, 1, 256, 257], count), rng.integers(1, longest, count))
    flat = flat.astype(dtype)
    flat.flags.writeable = False
    expected = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
    np.testing.assert_array_equal(run_starts(flat), expected)


@given(generators)
def test_runs_hold_their_plane(rng):
    plane = painted_plane(rng)
    runs, starts = Runs.of(plane), rng.integers(plane.shape)
    window = Window.of(starts, rng.integers(starts, plane.shape) + 1)
    np.testing.assert_array_equal(runs.painted(), plane)
    np.testing.assert_array_equal(runs.painted(window), plane[window.slices])
    np.testing.assert_array_equal(runs.pixels(), np.flatnonzero(plane))


@given(generators)
def test_pieces_are_scikit_images_components(rng):
    plane = painted_plane(rng)
    runs = Runs.of(plane)
    np.testing.assert_array_equal(runs.pieces() + 1, label(plane)[runs.rows, runs.starts])


@given(generators)
def test_a_grid_holds_block_means_and_every_mark(rng):
    steps, cells = rng.integers(1, 5, 2), rng.integers(1, 9, 2)
    colors = rng.random((2, 1, *steps * cells), np.float32)
    plane = colors[0, 0] < 0.05
    grid = WorkingGrid.around(Window.whole(plane.shape), steps, cells + 4, plane.shape)
    blocks, runs = (cells[0], steps[0], cells[1], steps[1]), Runs.of(plane)
    means = colors.reshape(2, *blocks).mean(axis=(2, 4))
    np.testing.assert_allclose(grid.colors(colors)[:, 0, 2:-2, 2:-2], means, 1e-5)
    marked = np.pad(plane.reshape(blocks).any(axis=(1, 3)), 2, "edge")
    np.testing.assert_array_equal(grid.votes(runs, np.ones(len(runs))) > 0, marked)
    np.testing.assert_array_equal(grid.inside(), np.pad(np.ones(cells, bool), 2))
