"""Trimaps and boxes, whose outer edge says where the object is."""

import numpy as np
import pytest
from scipy import ndimage

import napari_egsis as egsis
from napari_egsis.engine.seeded import prepared
from napari_egsis.engine.seeded.networks import weights_of
from napari_egsis.engine.seeded.trimap import position
from tests.support import disc, iou

SHAPE = (240, 320)
Y, X = np.indices(SHAPE)


def noise(shape=SHAPE):
    return np.random.default_rng(0).normal(0, 0.03, shape)


def banded(inside, inward=10, outward=10, spacing=None):
    depth, away = (ndimage.distance_transform_edt(side, spacing) for side in (inside, ~inside))
    return np.uint8(2) * (depth > inward) + (away > outward)


def test_a_limb_without_seeds_and_of_its_own_color_is_kept():
    body = disc(SHAPE, (120, 100), 60)
    limb = (np.abs(Y - 120) < 9) & (X > 100) & (X < 280) & ~body
    labels = egsis.segment(body - 0.4 * limb + noise(), banded(body | limb, 16, 6))
    assert iou(labels, (body | limb) + 1) > 0.98


def test_a_thin_object_with_few_inner_seeds_is_still_a_trimap():
    inside = (np.abs(np.hypot(Y - 120, X - 160) - 90) < 5) | disc(SHAPE, (30, 160), 14)
    image = inside * np.where(Y < 60, 1, -0.4) + noise()
    assert iou(egsis.segment(image, banded(inside, 10, 8)), inside + 1) > 0.95


def test_a_trimap_of_one_object_needs_no_superpixels(monkeypatch):
    inside = disc(SHAPE, (120, 160), 70)
    image, seeds = inside + noise(), banded(inside)
    segmenter = egsis.Segmenter(image)
    monkeypatch.setattr(prepared, "prepare_picture", None)
    labels = egsis.segment(image, seeds)
    assert iou(labels, inside + 1) > 0.995
    np.testing.assert_array_equal(segmenter.segment(seeds), labels)
    np.testing.assert_array_equal(segmenter.probabilities(seeds).argmax(axis=0) + 1, labels)


@pytest.mark.parametrize("ids", [(1, 2), (2, 1), (9, 5)])
def test_the_object_may_fill_most_of_the_image_and_have_any_id(ids):
    inside = (np.abs(Y - 120) < 100) & (np.abs(X - 160) < 140)
    seeds = np.array([0, *ids])[banded(inside, 15, 4)]
    np.testing.assert_array_equal(egsis.segment(inside + noise(), seeds) == ids[1], inside)


@pytest.mark.parametrize("channels", [2, 3, 6, 12])
def test_the_outline_may_show_in_the_last_channel_alone(channels):
    inside = np.hypot(Y - 120, X - 160) < 70 + 7 * np.sin(7 * np.arctan2(Y - 120, X - 160))
    image = noise((channels, *SHAPE)) + ndimage.gaussian_filter(
        noise((channels, *SHAPE)), (0, 9, 9)
    )
    image[-1] += 2 * inside
    seeds = banded(disc(SHAPE, (120, 160), 70))
    assert iou(egsis.segment(image, seeds, channel_axis=0), inside + 1) > 0.98


def test_pixels_need_not_be_square():
    inside = disc(SHAPE, (120, 160), 70)[::4]
    seeds = banded(inside, 20, 6, (4, 1))
    labels = egsis.segment(inside + noise(inside.shape), seeds, spacing=(4, 1))
    assert iou(labels, inside + 1) > 0.99


@pytest.mark.parametrize("width", [4, 120])
def test_a_large_trimap_has_a_sharp_outline(width):
    radius = np.hypot(*np.indices((1800, 2000)) - 900)
    seeds = np.uint8(2) * (radius < 600 - width) + (radius > 600 + width / 3)
    labels = egsis.segment((radius < 600) + noise(radius.shape), seeds)
    assert np.sum((labels == 2) != (radius < 600)) < 400


def test_several_objects_share_one_trimap():
    truth = 1 + disc(SHAPE, (120, 100), 55) + 2 * disc(SHAPE, (120, 222), 55)
    seeds = banded(truth > 1, 15, 5).clip(0, 1) * truth
    np.testing.assert_allclose(
        np.mean(egsis.segment(truth + noise(), seeds) == truth), 1, atol=2e-3
    )


def test_a_volumes_band_tells_where_a_faint_outline_runs():
    radius = np.linalg.norm(np.indices((64, 64, 64)) - 32, axis=0)
    seeds = np.uint8(2) * (radius < 18) + (radius > 28)
    labels = egsis.segment((radius < 20) + 30 * noise(radius.shape), seeds)
    assert iou(labels, (radius < 20) + 1) > 0.9


def test_a_box_takes_the_whole_figure_and_not_only_its_bright_flag():
    body = (np.abs(X - 150) < 28) & (Y > 70) & (Y < 210) | disc(SHAPE, (55, 150), 20)
    body |= (np.abs(Y - 95) < 7) & (X > 150) & (X < 200)
    flag = (Y > 70) & (Y < 110) & (X >= 200) & (X < 225)
    ground = 4 * ndimage.gaussian_filter(noise((*SHAPE, 3)), (3, 3, 0))
    image = ground + 0.01 * body[..., None] + flag[..., None] * [1, 0, 0]
    box = (Y > 28) & (Y < 216) & (X > 115) & (X < 231)
    assert iou(egsis.segment_box(image, box), (body | flag) + 1) > 0.75


@pytest.mark.parametrize(("slope", "mottling"), [(0, 0), (1 / 1200, 0), (0, 40)])
def test_a_loose_box_does_not_swell_a_clear_object(slope, mottling):
    inside = disc(SHAPE, (100, 130), 22)
    ground = slope * X + mottling * ndimage.gaussian_filter(noise(), 3)
    box = (np.abs(Y - 120) < 90) & (np.abs(X - 160) < 110)
    assert iou(egsis.segment_box(inside + ground + noise(), box), inside + 1) > 0.99


@pytest.mark.parametrize("name", ["trimap", "correction"])
def test_each_network_can_be_trained_on_generated_scenes(name):
    pytest.importorskip("torch")
    from training.seeded.fitting import train
    from training.seeded.samples import SAMPLERS

    samples = [one for seed in range(8) for one in SAMPLERS[name](seed)]
    *_, layers = train(weights_of(name), samples, 2)
    assert 0 < np.abs(layers["coarse.1"] - weights_of(name)["coarse.1"]).max() < 0.01


def test_a_box_around_a_trimap_changes_nothing():
    inside = disc(SHAPE, (120, 160), 70)
    image, seeds = inside + 25 * noise(), banded(inside)
    box = (np.abs(Y - 120) < 85) & (np.abs(X - 160) < 85)
    boxed = egsis.segment_box(image, box, seeds=seeds)
    np.testing.assert_array_equal(boxed, egsis.segment(image, seeds))


def test_a_gap_in_a_painted_image_gets_no_object_of_its_own():
    inside = disc(SHAPE, (60, 115), 35) | disc(SHAPE, (190, 185), 35)
    seeds = np.where(np.abs(X - 150) < 25, 0, inside + 1)
    assert iou(egsis.segment(inside + noise(), seeds), inside + 1) > 0.99


def test_a_steady_band_outweighs_a_misleading_patch(monkeypatch):
    inside = disc(SHAPE, (120, 160), 90)
    image, seeds = (inside & ~disc(SHAPE, (120, 255), 11)) + 6 * noise(), banded(inside, 12, 12)
    shipped = iou(egsis.segment(image, seeds), inside + 1)
    monkeypatch.setattr(position, "_STEADY_WEIGHT", 0)
    assert shipped > iou(egsis.segment(image, seeds), inside + 1) + 0.001
