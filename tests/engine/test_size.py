"""Whatever a threshold solves, the engine solves, at any size."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from skimage.draw import disk

import napari_egsis as egsis
from tests.engine.plain_scenes import KINDS, plain_scene
from tests.support import iou

EVERYWHERE = egsis.Settings(reach="image")
planes = st.tuples(st.integers(256, 1100), st.integers(256, 1100))
volumes = st.tuples(*[st.integers(48, 72)] * 3)


def score(kind, shape, seed, everywhere):
    image, seeds, truth = plain_scene(kind, shape, seed)
    chosen = EVERYWHERE if everywhere or kind == "spots" else None
    return iou(egsis.segment(image, seeds, settings=chosen), truth)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=8)
@given(planes | volumes, st.integers(0, 10_000), st.booleans())
def test_plain_scenes(kind, shape, seed, everywhere):
    assert score(kind, shape, seed, everywhere) >= 0.9


@pytest.mark.parametrize("seed", [107, 108, 128])
def test_a_slope_under_the_strokes_does_not_mislead(seed):
    assert score("shore", (300, 400), seed, True) >= 0.9


@pytest.mark.parametrize("kind", ["vessel", "blob"])
def test_plain_scenes_of_16_megapixels(kind):
    assert score(kind, (4096, 4096), 3, False) >= 0.9


@pytest.mark.parametrize("chosen", [None, EVERYWHERE], ids=["local", "image"])
@pytest.mark.parametrize(("side", "width"), [(512, 1), (2048, 3)])
def test_a_thin_vessel_with_a_tenth_painted(side, width, chosen):
    truth, x = np.zeros((side, side), bool), np.arange(side)
    middle = (side / 2 + side / 8 * np.sin(x / side * 6)).astype(int)
    truth[middle + np.arange(width)[:, None], x] = True
    image = 140 * truth + np.random.default_rng(0).normal(60, 5, truth.shape)
    seeds = (truth & (x >= side // 2) & (x < side * 0.6)) * np.uint8(2)
    seeds[20:24, 20:-20] = seeds[-24:-20, 20:-20] = 1
    assert iou(egsis.segment(image, seeds, settings=chosen), truth + 1) > 0.98


def test_forty_small_discs_in_a_large_image():
    rng, (truth, seeds) = np.random.default_rng(0), np.zeros((2, 3000, 3000), np.uint8)
    for n, centre in enumerate(rng.uniform(100, 2900, (40, 2))):
        truth[disk(centre, 14)], seeds[disk(centre, 4)] = 1, 2 * (n < 3)
    seeds[20:24, 20:-20] = 1
    image = truth + 0.04 * rng.standard_normal(truth.shape, np.float32)
    assert iou(egsis.segment(image, seeds, settings=EVERYWHERE), truth + 1) > 0.98


def test_short_strokes_make_the_graph_fine_enough_for_a_faint_small_object():
    """Beside a bright half, the disc is too faint to keep vertices of its own."""
    truth, seeds = np.zeros((2, 2000, 2000), np.uint8)
    truth[disk((500, 500), 16)], seeds[disk((500, 500), 3)], seeds[470:473, 480:520] = 1, 2, 1
    image = 0.05 * truth + (np.arange(2000) > 1000)
    few = egsis.Settings(superpixels=300)
    assert iou(egsis.segment(image, seeds, settings=few), truth + 1) > 0.9


def photographed(light):
    """Through a lens, and with photon noise."""
    return np.random.default_rng(0).poisson(100 + ndimage.gaussian_filter(1.0 * light, 0.7))


@pytest.mark.parametrize("side", [256, 1024])
@pytest.mark.parametrize("kind", ["fibre", "dot"])
def test_a_blurred_outline_is_placed_at_half_height(kind, side):
    y, x = np.indices((side, side)) - side // 2
    away = np.abs(y - side / 5 * np.sin(9 * x / side)) + 1 if kind == "fibre" else np.hypot(y, x)
    seeds = 2 * ((away < 2) & (np.abs(x) < side / 12))
    seeds[10, 20 : side // 2] = 1
    assert iou(egsis.segment(photographed(300 * (away < 4)), seeds), (away < 4) + 1) > 0.9


@pytest.mark.parametrize("shape", [(24, 2000), (32, 4000), (24, 8000)])
def test_a_line_is_followed_to_the_end_of_a_strip(shape):
    y, x = np.indices(shape)
    away = np.abs(y / shape[0] - 0.5 - 0.2 * np.sin(x / 200))
    seeds = 2 * ((away < 0.05) & (x > 100) & (x < 500))
    seeds[[1, -2], 100:600] = 1
    assert iou(egsis.segment(photographed(300 * (away < 0.1)), seeds), (away < 0.1) + 1) > 0.95


@pytest.mark.parametrize("light", [120, -80])
def test_one_click_adds_an_unlike_object_in_a_large_image(light):
    first, second, seeds = np.zeros((3, 2048, 2048), np.int16)
    first[disk((600, 600), 340)], second[disk((1540, 1430), 256)] = 1, 1
    seeds[600, 370:860], seeds[1540, 1430], seeds[100, 200:-200] = 2, 2, 1
    labels = egsis.segment(photographed(300 * first + light * second), seeds)
    assert iou(labels, first + second + 1) > 0.98


@pytest.mark.parametrize("side", [200, 512])
def test_a_band_does_not_cut_off_a_plain_lobe(side):
    y, x = np.indices((side, side)) / side - 0.5
    radius = np.hypot(y, x)
    truth = radius < np.where(np.abs(np.arctan2(y, x)) < 0.5, 0.33, 0.22)
    seeds = 2 * (radius < 0.2) + (radius > 0.35)
    assert iou(egsis.segment(photographed(300 * truth), seeds), truth + 1) > 0.95
