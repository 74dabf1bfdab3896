"""What a trained classifier finds. Short trainings suffice for these plain scenes."""

import json
import subprocess
import sys
from dataclasses import replace

import dask.array
import numpy as np
import pytest
from scipy import ndimage
from skimage.segmentation import find_boundaries

import napari_egsis as egsis
from napari_egsis.engine.classifier.classifier import model_of
from napari_egsis.engine.classifier.features import resampled
from napari_egsis.engine.training import rounds
from napari_egsis.engine.training.arrays import labelled_arrays
from napari_egsis.engine.training.held_out import HeldOut
from tests import assay
from tests.engine.instances.clumps import balls
from tests.relief import relief
from tests.support import iou

torch = pytest.importorskip("torch")
FIRST, OTHER = relief(0), relief(1)


def f1(classifier, scene=OTHER):
    return egsis.score_objects(classifier.predict_objects(scene.image), scene.truth).f1


def weights(classifier):
    return np.concatenate(list(model_of(classifier).trained.layers.values()), axis=None)


@pytest.fixture(scope="module")
def trained():
    return egsis.train([FIRST.image], [FIRST.examples], [FIRST.seeds], steps=80)


def test_half_of_the_cells_teach_all_of_them_and_those_of_other_images(trained):
    assert f1(trained, FIRST) > 0.95
    assert f1(trained) > 0.95
    assert iou(trained.predict(OTHER.image), 1 + (OTHER.truth > 0)) > 0.85
    assert trained.validation.count == 3
    assert trained.validation.interval[0] < trained.validation.score == 1


def test_tiles_a_lazy_image_and_a_shift_give_the_same_objects(trained, monkeypatch):
    whole = trained.predict_objects(OTHER.image)
    shifted = trained.predict_objects(OTHER.image[3:, 1:])
    assert egsis.score_objects(shifted, whole[3:, 1:]).by_iou[0.9].f1 == 1
    monkeypatch.setattr(resampled, "_PLANE_TILE", (1, 64, 64))
    tiled = trained.predict_objects(dask.array.from_array(OTHER.image, 50))
    assert egsis.score_objects(tiled, whole).by_iou[0.9].f1 == 1
    assert np.mean((tiled > 0) != (whole > 0)) < 1e-4


def test_another_exposure_and_pixel_size_are_allowed_for():
    classifier = egsis.train([FIRST.image], [FIRST.truth], spacing=(1, 1), steps=60)
    larger = ndimage.zoom(OTHER.image / 4, 2, order=1, grid_mode=True, mode="nearest")
    found = classifier.predict_objects(larger, spacing=(0.5, 0.5))
    assert egsis.score_objects(found, OTHER.truth.repeat(2, 0).repeat(2, 1)).f1 > 0.95


def test_an_empty_well_stays_empty_and_a_dab_is_obeyed(trained):
    empty = relief(2, count=0).image + 4 * assay.clouds(12, shape=FIRST.image.shape)
    assert not trained.predict_objects(empty).any()
    seeds = np.zeros(empty.shape, np.uint8)
    seeds[70:75, 70:75] = 2
    assert trained.predict_objects(empty, seeds).max() == 1


def test_the_file_serves_a_colleague_without_pytorch(trained, tmp_path):
    egsis.write_classifier(tmp_path / "cells.classifier", trained)
    np.save(tmp_path / "image.npy", OTHER.image)
    script = (
        "import sys; sys.modules['torch'] = None\n"
        "import numpy as np, napari_egsis as egsis\n"
        "classifier = egsis.read_classifier('cells.classifier')\n"
        "np.save('found.npy', classifier.predict_objects(np.load('image.npy')))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert np.array_equal(np.load(tmp_path / "found.npy"), trained.predict_objects(OTHER.image))
    assert egsis.read_classifier(tmp_path / "cells.classifier").validation == trained.validation
    assert json.loads((tmp_path / "cells.classifier").read_bytes())["version"] == 3


def test_a_seed_gives_one_model_and_leaves_pytorchs_threads_alone():
    before = torch.get_num_threads()
    first, again, other = (
        weights(egsis.train([FIRST.image], [FIRST.truth], steps=4, seed=n)) for n in (5, 5, 6)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert torch.get_num_threads() == before


def test_further_training_goes_on_from_the_checkpoint_with_fewer_steps(trained, monkeypatch):
    monkeypatch.setattr(rounds, "STEPS", 80)
    monkeypatch.setattr(rounds, "FURTHER_STEPS", 3)
    before = model_of(trained).trained.checkpoint
    further = egsis.train([FIRST.image], [FIRST.truth], start=trained)
    after = model_of(further).trained.checkpoint
    assert after.split == before.split
    assert before.steps < after.steps < 80
    assert f1(further) > 0.95
    small = relief(3, radius=4)
    afresh = egsis.train([small.image], [small.truth], start=trained, steps=4)
    assert model_of(afresh).trained.checkpoint.steps == 3


def test_held_out_examples_are_scored_and_not_learned(monkeypatch):
    """The held-out cells are labelled as half discs, which only a cheat would find."""
    held_out = HeldOut.fairest(
        labelled_arrays([FIRST.image], [FIRST.truth], None, None, None)[0], np.array([0, 8.0, 8.0])
    )
    monkeypatch.setattr(HeldOut, "fairest", lambda *_: held_out)
    objects = FIRST.truth.copy()
    for number, (rows, columns) in enumerate(ndimage.find_objects(objects), 1):
        middles = (np.array([(span.start + span.stop) // 2]) for span in (rows, columns))
        if held_out.holds(np.zeros(1), *middles)[0]:
            own = objects[rows, columns]
            own[(own == number) & (abs(np.arange(len(own)) - len(own) // 2) > 2)[:, None]] = 0
    classifier = egsis.train([FIRST.image], [objects], steps=60)
    assert classifier.validation.count >= 3
    assert classifier.validation.score == 0
    network = model_of(classifier).trained
    before = replace(network, layers=network.checkpoint.layers)
    assert f1(egsis.Classifier(replace(model_of(classifier), trained=before)), FIRST) > 0.95


@pytest.mark.parametrize("whole_objects", [True, False])
def test_a_negative_control_has_no_positive_cell(whole_objects):
    cells = np.append(0, 2 + assay.positives(12))[assay.CELLS]
    labels = ([assay.CELLS], [assay.dabs(12)]) if whole_objects else (None, [np.maximum(cells, 1)])
    classifier = egsis.train([assay.marked(12)], *labels, steps=50)
    for count in (0, 5, 25):
        classes = classifier.predict(assay.marked(count))[assay.CENTRES]
        assert np.array_equal(classes, 2 + assay.positives(count))


def test_dim_cells_that_a_complete_image_leaves_out_are_not_found_in_a_control(tmp_path):
    def well(count):
        return assay.stained(np.where(assay.positives(count), 1500, 300), count)

    wanted = assay.CELLS * np.append(False, assay.positives(12))[assay.CELLS]
    egsis.write_classifier(tmp_path / "c", egsis.train([well(12)], [wanted], steps=80))
    classifier = egsis.read_classifier(tmp_path / "c")
    assert [classifier.predict_objects(well(n)).max() for n in (0, 5, 25)] == [0, 5, 25]


def striped(seed):
    """Three classes of one brightness: noise, fine stripes and coarse ones."""
    random, shape = np.random.default_rng(seed), (120, 140)
    truth = np.digitize(assay.clouds(12, seed, shape), [-0.4, 0.4]) + 1
    x = np.arange(shape[1])
    waves = np.choose(truth - 1, [0, np.sin(1.6 * x), np.sin(0.7 * x)])
    return 100 + 20 * waves + random.normal(0, 4, shape), truth


@pytest.mark.parametrize("strokes", [False, True])
def test_pixel_classes_from_a_mask_or_from_strokes(strokes):
    (image, truth), (other, expected) = striped(0), striped(1)
    seeds = truth * (np.arange(len(truth)) % 12 < 2)[:, None] if strokes else truth
    classifier = egsis.train([image], seeds=[seeds * 10], steps=100)
    assert classifier.classes == (10, 20, 30)
    assert np.mean(classifier.predict(other) == expected * 10) > 0.85
    assert np.allclose(classifier.probabilities(other).sum(axis=0), 1, atol=1e-5)


def test_a_volume_with_thick_slices_and_two_channels():
    def volume(seed):
        random = np.random.default_rng(seed)
        centres = np.array([(5, 14, 14), (5, 14, 29), (12, 42, 20), (11, 40, 45), (5, 16, 50)])
        truth = balls(
            (18, 60, 64), centres + random.integers(-1, 2, (5, 3)) * [1, 1, 0], 8, (2, 1, 1)
        )
        stain = ndimage.gaussian_filter(80.0 * (truth > 0), (0.5, 1, 1))
        return np.stack([0 * stain, stain]) + random.normal(100, 5, (2, *truth.shape)), truth

    (image, truth), (other, expected) = volume(0), volume(1)
    classifier = egsis.train([image], [truth], channel_axis=0, spacing=(2, 1, 1), steps=50)
    assert (classifier.ndim, classifier.channels) == (3, 2)
    assert egsis.score_objects(classifier.predict_objects(other), expected).by_iou[0.7].f1 == 1


def test_the_engine_runs_the_learners_network_alike():
    from napari_egsis.engine.network import unet
    from napari_egsis.engine.training.learner import Learner

    inputs = np.random.default_rng(0).normal(size=(5, 48, 72)).astype(np.float32)
    expected = Learner(unet.shipped())(torch.from_numpy(inputs)[None])[0].detach().numpy()
    assert np.abs(unet.run(inputs, unet.shipped()) - expected).max() < expected.std() / 1000


def test_a_confluent_sheet_is_learned_from_some_of_its_cells():
    def sheet(seed):
        random = np.random.default_rng(seed)
        centres = 16 * np.argwhere(np.ones((8, 9))) + random.uniform(4, 12, (72, 2))
        truth = balls((128, 144), centres, 99)
        walls = ndimage.gaussian_filter(1.0 * find_boundaries(truth), 0.8)
        return 100 - 50 * walls + random.normal(0, 4, truth.shape), truth

    (image, truth), (other, expected) = sheet(0), sheet(1)
    seeds = np.uint8(find_boundaries(truth == 30))
    classifier = egsis.train([image], [truth * (truth % 5 == 1)], [seeds], steps=80)
    found = classifier.predict_objects(other)
    assert egsis.score_objects(found, expected).f1 > 0.95
    assert np.mean(found > 0) > 0.95
    assert not classifier.predict_objects(np.random.default_rng(0).normal(100, 4, (99, 99))).any()
