import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt

import napari_egsis as egsis
from tests.support import ball_scene, disc, iou


def test_a_disc_is_found_where_a_blind_fill_fails(scene):
    assert iou(egsis.segment(scene.image, scene.seeds), scene.truth) > 0.99
    assert iou(egsis.nearest_seed(scene.seeds), scene.truth) < 0.5


def test_a_volume_is_segmented_from_one_slice():
    image, seeds, truth = ball_scene()
    assert iou(egsis.segment(image, seeds), truth) > 0.95
    assert iou(egsis.segment(image[::3], seeds[::3], spacing=(3, 1, 1)), truth[::3]) > 0.95


def test_spacing_decides_which_seed_is_nearer():
    seeds = np.zeros((30, 30, 30), np.uint8)
    seeds[0, 15, 15], seeds[15, 0, 15] = 1, 2
    spacings = ((5, 1, 1), (1, 5, 1))
    centres = [egsis.segment(0 * seeds, seeds, spacing=s)[15, 15, 15] for s in spacings]
    assert centres == [2, 1]


def test_spacing_has_no_unit():
    image, seeds, _ = ball_scene()
    microns, metres = (egsis.segment(image, seeds, spacing=(2 * u, u, u)) for u in (1, 1e-6))
    np.testing.assert_array_equal(microns, metres)


def test_many_classes():
    y, x = np.indices((120, 120)) // 20
    truth, seeds = y * 6 + x + 1, np.zeros((120, 120), int)
    seeds[6::20, 13::20] = truth[6::20, 13::20]
    image = np.stack([y % 2, x % 2, (x + y) % 3], axis=-1)
    assert np.mean(egsis.segment(image, seeds) == truth) > 0.99


@pytest.mark.parametrize("bright", [True, False])
def test_reach_decides_whether_look_alikes_are_found(bright):
    spots = [disc((120, 160), centre, 10) for centre in ((30, 30), (90, 60), (40, 130))]
    image = (sum(spots) == bright) + np.random.default_rng(0).normal(0, 0.05, (120, 160))
    seeds = np.zeros(image.shape, np.uint8)
    seeds[28:33, 28:33], seeds[60:62, 10:110] = 2, 1
    assert iou(egsis.segment(image, seeds), spots[0] + 1) > 0.9
    everywhere = egsis.segment(image, seeds, settings=egsis.Settings(reach="image"))
    assert iou(everywhere, sum(spots) + 1) > 0.9


@pytest.mark.parametrize(("inner", "outer"), [(2, 10), (10, 2)])
def test_the_outline_need_not_be_in_the_middle_of_a_band(scene, inner, outer):
    inside = scene.truth == 2
    seeds = 2 * (distance_transform_edt(inside) > inner) + (distance_transform_edt(~inside) > outer)
    assert iou(egsis.segment(scene.image, seeds), scene.truth) > 0.99


def test_a_box_alone(scene):
    box = np.zeros(scene.seeds.shape, bool)
    box[6:56, 8:60] = True
    assert iou(egsis.segment_box(scene.image, box), scene.truth) > 0.98
    seeds = np.zeros(box.shape, np.uint8)
    seeds[30, 32], seeds[30, 20] = 7, 1
    corrected = egsis.Segmenter(scene.image).segment_box(box, seeds=seeds)
    assert corrected[30, 20] == 1
    assert iou(corrected, (scene.truth == 2) * 7, 7) > 0.9


@pytest.mark.parametrize("value", [0, 1])
def test_a_box_must_mark_something(scene, value):
    with pytest.raises(egsis.InputError, match="marks nothing"):
        egsis.segment_box(scene.image, np.full(scene.seeds.shape, value))


def test_a_segmenter_gives_what_a_fresh_call_would(scene):
    prepared, seeds = egsis.Segmenter(scene.image), scene.seeds.copy()
    for label, place in ((1, np.s_[20:24, 30:40]), (3, np.s_[50:55, 3:9]), (0, np.s_[20:24])):
        seeds[place] = label
        np.testing.assert_array_equal(prepared.segment(seeds), egsis.segment(scene.image, seeds))


@pytest.mark.parametrize("settings", [egsis.Settings(), egsis.Settings.thesis()])
def test_probabilities_are_in_order_of_id_and_agree_with_the_labels(scene, settings):
    prepared, seeds = (
        egsis.Segmenter(scene.image, settings=settings),
        np.array([0, 9, 5])[scene.seeds],
    )
    probabilities = prepared.probabilities(seeds)
    np.testing.assert_allclose(probabilities.sum(axis=0), 1, atol=1e-5)
    likeliest = np.array([5, 9])[probabilities.argmax(axis=0)]
    np.testing.assert_array_equal(likeliest, prepared.segment(seeds))


@pytest.mark.parametrize(
    "change",
    [
        {"features": "comatrix"},
        {"features": "gabor"},
        {"competition": 0.2},
        {"neighbors": 0},
        {"refine": False},
        {"superpixels": 12},
    ],
    ids=str,
)
def test_other_settings_also_find_the_disc(scene, change):
    labels = egsis.segment(scene.image, scene.seeds, settings=egsis.Settings(**change))
    assert iou(labels, scene.truth) > 0.9


def test_competition_changes_the_spread(scene):
    noise = np.random.default_rng(0).random(scene.seeds.shape)
    low, high = (
        egsis.Segmenter(noise, settings=egsis.Settings(competition=c)).probabilities(scene.seeds)
        for c in (0, 1)
    )
    assert np.abs(low - high).max() > 0.001


def test_a_large_image_keeps_a_sharp_outline_and_its_seeds():
    inside = disc((1500, 2000), (700, 900), 400)
    seeds = np.zeros(inside.shape, np.uint8)
    seeds[700, 800:1000], seeds[100:1400, 1800] = 2, 1
    labels = egsis.segment(inside, seeds)
    assert np.count_nonzero(labels != inside + 1) < 100
    seeds[100, 1801] = 3
    assert egsis.segment(inside, seeds)[100, 1800:1802].tolist() == [1, 3]


@pytest.mark.parametrize(
    "change",
    [{"superpixels": 0}, {"superpixels": 2.5}, {"competition": np.nan}, {"reach": "far"}],
    ids=str,
)
def test_a_bad_setting_is_named(change):
    with pytest.raises(egsis.InputError, match=next(iter(change))):
        egsis.Settings(**change)
