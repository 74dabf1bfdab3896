"""Each name, argument and attribute that release 0.1.0 documents, used as a user's program would.

The default method is held to right answers on clear scenes, and not to its exact pixels.
"""

import dataclasses
import subprocess
import sys

import dask.array
import numpy as np
import pytest

import napari_egsis as egsis
from tests.support import ball_scene, disc, iou

DEFAULTS = {
    "method": "refined",
    "features": "color",
    "reach": "local",
    "superpixels": 3000,
    "compactness": 10,
    "sigma": 0.6,
    "neighbors": 6,
    "competition": 0,
    "steps": 100,
    "refine": True,
    "model": "facebook/dinov2-small",
}


def square(shift=0):
    """Object 2, of 10 by 10 pixels, on background 1."""
    labels = np.ones((20, 30), np.uint8)
    labels[5:15, 5 + shift : 15 + shift] = 2
    return labels


def test_the_names_are_exported():
    assert set(egsis.__all__) >= {
        *("segment", "segment_box", "Segmenter", "InputError"),
        *("Settings", "read_settings", "write_settings"),
        *("score", "Score", "nearest_seed", "agreement", "count_clicks"),
    }


def test_segment_keeps_the_seeds_ids_and_changes_no_input(scene):
    image, seeds = scene.image.copy(), np.array([0, 7, 300])[scene.seeds]
    labels = egsis.segment(image=image, seeds=seeds, settings=None, channel_axis=None, spacing=None)
    assert np.unique(labels).tolist() == [7, 300]
    assert iou(np.where(labels == 300, 2, 1), scene.truth) > 0.95
    np.testing.assert_array_equal(labels[seeds > 0], seeds[seeds > 0])
    np.testing.assert_array_equal(image, scene.image)
    np.testing.assert_array_equal(seeds, np.array([0, 7, 300])[scene.seeds])


def test_any_array_and_any_channel_axis_give_the_same(scene):
    labels = egsis.segment(scene.image, scene.seeds)
    first = np.moveaxis(scene.image, -1, 0)
    np.testing.assert_array_equal(egsis.segment(first, scene.seeds, channel_axis=0), labels)
    lazy = dask.array.from_array(scene.image, chunks=32)
    np.testing.assert_array_equal(egsis.segment(lazy, scene.seeds), labels)


def test_a_volume_with_spacing():
    image, seeds, truth = (array[::2] for array in ball_scene())
    assert iou(egsis.segment(image, seeds, spacing=(2, 1, 1)), truth) > 0.9


def test_a_box_alone_and_with_a_correction(scene):
    box = np.zeros(scene.truth.shape, bool)
    box[6:54, 8:56] = True
    labels = egsis.segment_box(scene.image, box)
    assert (labels[~box] == 1).all()
    assert iou(labels, scene.truth) > 0.95
    seeds = np.zeros_like(scene.seeds)
    seeds[30, 47] = 1
    first = np.moveaxis(scene.image, -1, 0)
    options = {"settings": egsis.Settings(), "channel_axis": 0, "spacing": (1, 1)}
    corrected = egsis.segment_box(image=first, box=box, seeds=seeds, **options)
    assert (labels[30, 47], corrected[30, 47]) == (2, 1)
    assert iou(corrected, scene.truth) > 0.85
    prepared = egsis.Segmenter(first, **options)
    np.testing.assert_array_equal(prepared.segment_box(box), labels)
    np.testing.assert_array_equal(prepared.segment_box(box=box, seeds=seeds), corrected)


def test_a_segmenter_gives_what_a_fresh_call_would(scene):
    settings = egsis.Settings(superpixels=5000)
    prepared = egsis.Segmenter(image=scene.image, settings=settings)
    more = scene.seeds.copy()
    more[2:4, 2:20] = 1
    for seeds in (scene.seeds, more, scene.seeds):
        fresh = egsis.segment(scene.image, seeds, settings=settings)
        np.testing.assert_array_equal(prepared.segment(seeds=seeds), fresh)


def test_probabilities_ascend_by_id_and_agree_with_the_labels(scene):
    seeds, prepared = np.array([0, 9, 4])[scene.seeds], egsis.Segmenter(scene.image)
    found = prepared.probabilities(seeds=seeds)
    assert (found.dtype, found.shape) == (np.float32, (2, *seeds.shape))
    assert found.min() >= 0
    np.testing.assert_allclose(found.sum(axis=0), 1, atol=1e-5)
    np.testing.assert_array_equal(np.array([4, 9])[found.argmax(axis=0)], prepared.segment(seeds))


def test_reach_decides_whether_look_alikes_are_found():
    painted, other = (disc((60, 140), (30, column), 14) for column in (25, 115))
    image = (painted | other) + np.random.default_rng(0).normal(0, 0.03, painted.shape)
    seeds = np.zeros(image.shape, np.uint8)
    seeds[28:32, 18:32], seeds[5:55, 68:72] = 2, 1
    for reach, wanted in (("local", painted), ("image", painted | other)):
        labels = egsis.segment(image, seeds, settings=egsis.Settings(reach=reach))
        assert iou(labels, wanted + 1) > 0.9


def test_unusable_input_is_a_value_error_that_names_the_cause(scene):
    assert issubclass(egsis.InputError, ValueError)
    with pytest.raises(egsis.InputError, match="shape"):
        egsis.segment(scene.image, scene.seeds[1:])
    with pytest.raises(egsis.InputError, match="class"):
        egsis.segment(scene.image, scene.seeds == 1)
    with pytest.raises(egsis.InputError, match="competition"):
        egsis.Settings(competition=2)


def test_settings_are_frozen_keywords_with_these_defaults():
    settings = egsis.Settings()
    assert {name: getattr(settings, name) for name in DEFAULTS} == DEFAULTS
    assert egsis.Settings(**DEFAULTS) == settings
    with pytest.raises(dataclasses.FrozenInstanceError):
        settings.sigma = 1
    with pytest.raises(TypeError):
        egsis.Settings("thesis")


def test_the_thesis_preset():
    preset = egsis.Settings.thesis()
    assert preset == egsis.Settings.thesis(superpixels=200, features="comatrix")
    assert (preset.method, preset.competition, preset.steps) == ("thesis", 1, 100)
    other = egsis.Settings.thesis(50, "gabor")
    assert (other.superpixels, other.features) == (50, "gabor")


@pytest.mark.parametrize(
    "change",
    [
        {"features": "comatrix"},
        {"features": "gabor"},
        {"superpixels": 300},
        {"compactness": 20},
        {"sigma": 1.0},
        {"neighbors": 0},
        {"competition": 0.5},
        {"steps": 20},
        {"refine": False},
    ],
    ids=str,
)
def test_a_clear_scene_is_solved_under_each_setting(scene, change):
    labels = egsis.segment(scene.image, scene.seeds, settings=egsis.Settings(**change))
    assert iou(labels, scene.truth) > 0.9


def test_settings_round_trip(tmp_path):
    settings = egsis.Settings(features="dinov2", model="weights", reach="image", refine=False)
    egsis.write_settings(path=tmp_path / "s.json", settings=settings)
    assert egsis.read_settings(path=str(tmp_path / "s.json")) == settings


def test_a_score_has_each_metric():
    seeds = np.zeros((20, 30), np.uint8)
    seeds[:, 20:] = 1
    found = egsis.score(prediction=square(2), truth=square(), seeds=seeds)
    assert isinstance(found, egsis.Score)
    assert (found.precision, found.recall, found.f1) == pytest.approx((0.8, 0.8, 0.8))
    assert (found.iou, found.boundary_f, found.hd95) == pytest.approx((2 / 3, 1, 2))
    assert found.band_error == pytest.approx(40 / 400)
    assert {label: one.iou for label, one in found.classes.items()} == {2: found.iou}
    assert "result 2 = truth 2" in found.pairing
    assert egsis.score(square(2), square()).band_error is None


def test_spacing_and_tolerance_are_distances():
    found = egsis.score(square(2), square(), spacing=(3, 3), tolerance=0)
    assert (found.hd95, found.boundary_f) == pytest.approx((6, 16 / 36))


def test_mixed_pixels_and_the_truths_background():
    truth = np.select([square() == 2, square(2) == 2], [255, 128]).astype(np.uint8)
    assert egsis.score(square(), truth, mixed="ignore").iou == 1
    assert egsis.score(square(), truth, mixed="foreground").iou == pytest.approx(100 / 120)
    assert egsis.score(square(), 3 - square(), truth_background=2).iou == 1


def test_the_nearest_seed():
    seeds = np.array([[0, 0, 5], [3, 0, 0]])
    assert egsis.nearest_seed(seeds=seeds)[0, 0] == 3
    assert egsis.nearest_seed(seeds, spacing=(9, 1)).tolist() == [[5, 5, 5], [3, 3, 3]]


def test_agreement():
    found = egsis.agreement(
        prediction=square(),
        references=[square(), square(2)],
        mixed="ignore",
        truth_background=1,
        seeds=np.zeros((20, 30), np.uint8),
        spacing=(2, 2),
    )
    assert (found.method.iou, found.references.iou) == pytest.approx((5 / 6, 2 / 3))
    assert (found.references.hd95, found.references.band_error) == pytest.approx((4, 40 / 600))


def test_clicks(scene):
    needed = egsis.count_clicks(
        segment=lambda seeds: square(2),
        truth=square(),
        goals=(0.5, 0.9),
        mixed="ignore",
        truth_background=1,
        spacing=(1, 1),
    )
    assert needed == {0.5: 2, 0.9: None}
    needed = egsis.count_clicks(egsis.Segmenter(scene.image).segment, scene.truth)
    assert needed == {0.85: 2, 0.9: 2, 0.95: 2}


def test_the_warm_up_runs_and_loads_no_viewer_and_no_torch():
    command = [sys.executable, "-X", "importtime", "-m", "napari_egsis.engine.warmup"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "napari_egsis" in loaded
    assert loaded.isdisjoint({"napari", "qtpy", "torch"})
    assert "Warning" not in done.stderr
