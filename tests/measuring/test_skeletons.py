"""The length and the width of thin things, against shapes for which they are known."""

import dask.array
import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.measure import euler_number, label

from napari_egsis.measuring import details
from napari_egsis.measuring.arrays import measure
from napari_egsis.measuring.depths import depth_map
from napari_egsis.measuring.runs import Runs
from napari_egsis.measuring.thinning import thin
from tests.measuring.test_measure import blobs
from tests.support import disc

ALONG = np.linspace(0, 1, 600)[:, None]


def tube(curves, width, spacing):
    """All within half the width of the curves, so its tips are round."""
    points = np.vstack(curves)
    spans = zip(points.min(axis=0) - width - 0.3, points.max(axis=0) + width, spacing, strict=True)
    grid = np.stack(np.meshgrid(*(np.arange(*span) for span in spans), indexing="ij"), axis=-1)
    return KDTree(points).query(grid, distance_upper_bound=width)[0] < width / 2


def length_and_width(objects, spacing=None):
    return measure(objects, spacing=spacing)[["skeleton_length", "width"]].to_numpy()


def assert_measures(objects, spacing, length, width):
    ((found_length, found_width),) = length_and_width(objects, spacing)
    assert found_length == pytest.approx(length, rel=0.03)
    assert found_width == pytest.approx(width, rel=0.06)


@pytest.mark.parametrize("degrees", [0, 10, 22.5, 45, 70, 90])
@pytest.mark.parametrize("spacing", [(1, 1), (1, 0.5)])
def test_rods_at_any_angle_with_round_or_flat_tips(degrees, spacing):
    sine, cosine = np.sin(np.radians(degrees)), np.cos(np.radians(degrees))
    assert_measures(tube([72 * ALONG * (sine, cosine)], 8, spacing), spacing, 80, 8)
    y, x = np.ix_(*(np.arange(-45.2, 45, step) for step in spacing))
    flat = (abs(y * sine + x * cosine) < 40) & (abs(y * cosine - x * sine + 0.35) < 5)
    assert_measures(flat, spacing, 80, 10)


@pytest.mark.parametrize("spacing", [(0.5, 0.5), (1, 1, 1), (2.5, 1, 1)])
def test_a_worm_a_ring_and_a_fork(spacing):
    turned = np.linalg.qr(np.random.default_rng(0).normal(size=(len(spacing),) * 2))[0][:2]
    worm = [np.hstack([70 * ALONG, 8 * np.sin(2 * np.pi * ALONG)])]
    ring = [20 * np.hstack([np.cos(2 * np.pi * ALONG), np.sin(2 * np.pi * ALONG)])]
    fork = [30 * ALONG * (np.cos(angle), np.sin(angle)) for angle in (0, 2, 4)]
    for curves, tips in ((worm, 2), (ring, 0), (fork, 3)):
        length = np.linalg.norm(np.diff(curves, axis=1), axis=2).sum() + 3 * tips
        assert_measures(tube([one @ turned for one in curves], 6, spacing), spacing, length, 6)


def test_touching_bars_a_line_and_compact_objects():
    objects = np.zeros((70, 70), int)
    objects[:4, :60], objects[4:10, :50], objects[20, 5:45], objects[30, 0] = 1, 2, 3, 4
    objects[disc(objects.shape, (50, 30), 10.3)], objects[30:50, 55:65] = 5, 6
    known = [(60, 4), (50, 6), (40, 1), (1, 1), (20.6, 20.6), (20, 10)]
    np.testing.assert_allclose(length_and_width(objects), known, rtol=0.03)


def test_a_rough_outline_adds_no_branches():
    bar = np.pad(np.ones((10, 100), bool), 3)
    bar[2, 10:95:6] = bar[13, 12:95:7] = bar[1, 40] = True
    assert_measures(bar, None, 100, 10.3)


def test_a_hollow_ball_has_no_centre_line():
    radii = np.linalg.norm(np.indices((25, 25, 25)) - 12, axis=0)
    assert np.isnan(length_and_width((radii > 7) & (radii < 11))).all()


@pytest.mark.parametrize(("shape", "steps"), [((60, 70), (1, 2.5)), ((14, 30, 34), (3, 1, 1.5))])
def test_depths_are_exact_and_thinning_keeps_pieces_and_loops(shape, steps):
    objects = blobs(shape)[0] * (np.random.default_rng(0).random(shape) > 0.05)
    ids, steps = np.unique(objects)[1:].astype(np.uint64), np.array(steps)
    runs = Runs.of(objects.reshape(-1, *shape[-2:]), ids, len(shape))
    labels = runs.labels.squeeze()
    assert runs.pieces().max() + 1 == label(objects).max()
    numbers, depth, _ = depth_map(runs, steps)
    left = np.zeros(labels.shape, bool)
    left.flat[thin(numbers, np.flatnonzero(numbers), depth, runs.strides, steps)[0]] = True
    for own in (labels == number for number in ids):
        exact = ndimage.distance_transform_edt(own, steps)[own]
        np.testing.assert_allclose(depth[own.ravel()], exact, rtol=1e-5)
        assert euler_number(own & left) == euler_number(own)
        assert label(own & left).max() == label(own).max()


@pytest.mark.parametrize("shape", [(200, 220), (20, 70, 80)])
def test_a_network_that_is_too_large_to_hold_is_measured_in_tiles(shape, monkeypatch):
    ends = np.random.default_rng(0).uniform(0, shape, (6, 2, len(shape)))
    vessels = tube([a + ALONG * (b - a) for a, b in ends], 4, (1,) * len(shape))
    whole = length_and_width(vessels)
    monkeypatch.setattr(details, "_LARGEST", 1000)
    monkeypatch.setattr(details, "_TILES", {2: ((1, 50, 60), 28), 3: ((16, 40, 40), 20)})
    np.testing.assert_allclose(length_and_width(dask.array.from_array(vessels, 64)), whole, 1e-3)
