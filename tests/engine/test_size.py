"""Whatever a threshold solves, the engine solves, at any size."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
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
