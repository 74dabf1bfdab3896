import numpy as np
import pytest
from scipy import ndimage
from skimage.draw import ellipse, line

import napari_egsis as egsis
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.classifier import model_of
from napari_egsis.engine.classifier.features import resampled as scene
from napari_egsis.engine.classifier.fitting.examples import ClassifierImage
from tests.engine.instances.clumps import balls, chains, painted
from tests.support import ROOT
from tests.wells import well

CHAINS = chains()


def f1(found, truth, iou=0.7):
    return egsis.score_objects(found, truth).by_iou[iou].f1


def count(clump, seeds=None, **settings):
    seeds = clump.seeds if seeds is None else seeds
    return egsis.segment_objects(clump.image, seeds, settings=egsis.Settings(**settings)).max()


@pytest.mark.parametrize("radius", [5, 10, 36])
def test_touching_discs_of_any_size_get_an_id_each(radius):
    image, seeds, truth = chains(radius)
    found = egsis.segment_objects(image, seeds)
    assert (found.dtype, np.unique(found).tolist()) == (np.uint32, list(range(8)))
    assert f1(found, truth) == 1


@pytest.mark.parametrize(
    "alter",
    [np.negative, lambda a: np.asfortranarray(a + 30000, ">u2"), lambda a: np.dstack([a, -a, a])],
)
def test_the_images_form_does_not_count(alter):
    assert f1(egsis.segment_objects(alter(CHAINS.image), CHAINS.seeds), CHAINS.truth) == 1


@pytest.mark.parametrize("step", [1, 3])
def test_balls_part_along_every_axis(step):
    centres = np.array([(12, 16, 14), (12, 16, 44), (27, 16, 44), (18, 40, 14), (18, 40, 29)])
    spacing = step, 1, 1
    truth = balls((39 // step, 54, 58), centres / spacing, 8.5, spacing)
    image, seeds, _ = painted(truth, spacing=spacing)
    assert f1(egsis.segment_objects(image, seeds, spacing=spacing), truth, 0.6) == 1


def test_long_and_branched_objects_stay_whole():
    truth = np.zeros((190, 230), int)
    for number, (y, x) in enumerate([(60, 55), (60, 170)], 1):
        arms = np.ones(truth.shape, bool)
        for angle in np.linspace(0, 2 * np.pi, 2 + number, endpoint=False) + 0.4:
            arms[line(y, x, int(y + 42 * np.sin(angle)), int(x + 42 * np.cos(angle)))] = False
        truth[ndimage.distance_transform_edt(arms) <= 4] = number
    y, x = np.indices(truth.shape)
    truth[(abs(y - 135 - 9 * np.sin(x / 14)) < 5) & (abs(x - 115) < 100)] = 3
    truth[168:178, 15:130], truth[ellipse(172, 185, 6, 30)] = 4, 5
    assert f1(egsis.segment_objects(*painted(truth, (1, 3))[:2]), truth) == 1


def test_two_dabs_are_two_objects_and_one_stroke_is_one():
    seeds = CHAINS.seeds.copy()
    seeds[19:22, 19:22] = 0
    seeds[19:22, 14:16] = seeds[19:22, 25:27] = seeds[55, 20:39] = 2
    found = egsis.segment_objects(CHAINS.image, seeds)
    assert 0 != found[20, 12] != found[20, 28] != 0
    assert found[50, 18] == found[60, 38] != found[68, 51]
    assert found.max() == 7


def test_each_stroke_keeps_its_side():
    seeds = CHAINS.seeds.copy()
    seeds[66:70, 67:71], seeds[80:82, 8:10] = 1, 2
    found = egsis.segment_objects(CHAINS.image, seeds)
    assert found[seeds == 2].all()
    assert not found[seeds == 1].any()


def test_parting_runs_from_none_to_more():
    assert [count(CHAINS, parting=parting) for parting in (-1, 0)] == [3, 7]
    necks = [(20 + 30 * n, x) for n in range(1, 6) for x in (25, 32 + 2 * n)]
    clump = painted(balls((190, 70), [(20, 30), *necks], 10))
    counts = [count(clump, parting=parting) for parting in (-0.8, 0, 1)]
    assert counts == sorted(counts)
    assert counts[0] < counts[2]


def test_the_least_size_spares_what_is_painted():
    truth = CHAINS.truth + 8 * balls(CHAINS.truth.shape, [(45, 85)], 6)
    clump = painted(truth, (1, 2))
    assert [count(clump, min_size=size) for size in (0, 200, 10_000)] == [8, 7, 2]


def test_objects_of_two_classes_part_and_the_ids_may_be_any():
    red = np.isin(CHAINS.truth, (2, 4, 6))
    image = np.dstack([CHAINS.image + 150 * red, CHAINS.image, CHAINS.image - 60 * red])
    seeds = np.array([0, 5, 9, 70_000])[CHAINS.seeds + (red & (CHAINS.seeds > 0))]
    assert f1(egsis.segment_objects(image, seeds), CHAINS.truth) == 1


def test_an_id_for_each_dab_gives_the_same():
    image, seeds, truth = painted(CHAINS.truth, (1, 2, 4, 7))
    seeds = np.where(seeds == 2, 1 + truth, seeds)
    assert f1(egsis.segment_objects(image, seeds), truth) == 1


def test_what_varies_in_the_background_is_muted():
    stain = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 900, CHAINS.truth.shape), 4)
    image, seeds = np.dstack([CHAINS.image + stain, stain]), CHAINS.seeds.copy()
    seeds[82:85] = seeds[:, 94:97] = 1
    ((signal, other),) = model_of(egsis.fit([image], [seeds])).morphology.mixtures
    assert other < 0 < signal
    assert f1(egsis.segment_objects(image, seeds), CHAINS.truth) == 1


def test_a_classifier_gives_the_same_and_planes_share_no_id(tmp_path):
    egsis.write_classifier(tmp_path / "c", egsis.fit([CHAINS.image], [CHAINS.seeds]))
    classifier = egsis.read_classifier(tmp_path / "c")
    alone = egsis.segment_objects(CHAINS.image, CHAINS.seeds)
    assert np.array_equal(classifier.predict_objects(CHAINS.image, CHAINS.seeds), alone)
    stack = classifier.predict_objects(np.stack([CHAINS.image] * 5))
    assert [np.unique(plane)[1:].tolist() for plane in stack] == np.c_[1:36].reshape(5, 7).tolist()


def test_an_empty_well_and_one_row_have_no_objects():
    first = well(0)
    classifier = egsis.fit([first.image], [first.seeds])
    assert classifier.predict_objects(well(1).image).max() == 10
    for image in (well(2, count=0).image, np.zeros((40, 40)), np.ones((1, 30)), np.ones((1, 1))):
        assert not classifier.predict_objects(image).any()


def test_another_pixel_size_is_resampled():
    classifier = egsis.fit([CHAINS.image], [CHAINS.seeds], spacing=(1, 1))
    image, _, truth = chains(20)
    assert f1(classifier.predict_objects(image, spacing=(0.5, 0.5)), truth) == 1


def test_tiles_give_the_objects_of_the_whole(monkeypatch):
    image = np.tile(CHAINS.image, (2, 3))
    classifier = egsis.fit([CHAINS.image], [CHAINS.seeds])
    whole = classifier.predict_objects(image)
    monkeypatch.setattr(scene, "_PLANE_TILE", (1, 112, 64))
    assert whole.max() == 42
    assert f1(classifier.predict_objects(image), whole, 0.9) == 1


def test_a_classifier_stored_without_a_morphology_finds_objects():
    classifier = egsis.read_classifier(ROOT / "tests" / "stored" / "version-1.classifier")
    image = np.load(ROOT / "tests" / "stored" / "version-1-classified.npz")["image"]
    pieces = ndimage.label(classifier.predict(image, spacing=(0.6, 0.6)) == 2)[0]
    assert f1(classifier.predict_objects(image, spacing=(0.6, 0.6)), pieces, 0.5) >= 0.8


def test_one_class_is_refused():
    with pytest.raises(egsis.InputError, match="only one class"):
        egsis.segment_objects(CHAINS.image, CHAINS.seeds // 2)


def test_dabs_in_a_colony_give_the_size_of_a_rod():
    """The colony is one blob to the classifier, and far deeper than a rod."""
    truth, (y, x) = np.zeros((130, 150), int), np.indices((130, 150))
    for number, (row, column) in enumerate(np.ndindex(5, 3), 1):
        along = (abs(x - 40 - 33 * column - 5 * (row % 3)) - 12).clip(0)
        truth[np.hypot(y - 40 - 10 * row, along) < 4.6] = number
    body = ndimage.gaussian_filter(ndimage.maximum_filter(1.0 * (truth > 0), 3), 1)
    seams = ndimage.gaussian_filter(1.0 * (truth == 0), 0.8) * body
    image = 1 - 0.6 * body + 0.7 * seams + np.random.default_rng(0).normal(0, 0.01, truth.shape)
    seeds = np.zeros(truth.shape, np.uint8)
    seeds[5:8] = seeds[-9:-6] = 1
    seeds[ndimage.binary_erosion(np.isin(truth, [1, 5, 9, 10, 14]), iterations=2)] = 2
    assert model_of(egsis.fit([image], [seeds])).morphology.radius == pytest.approx(4.6, abs=1)


@pytest.mark.parametrize("shift", [(1, 2), (3, 5)])
def test_the_networks_grid_follows_a_shifted_image(shift):
    image, seeds, _ = chains()
    image, seeds = np.pad(image, 24, "reflect"), np.pad(seeds, 24)
    model, offsets = model_of(egsis.fit([image], [seeds])), []
    for own in (image, image[shift[0] :, shift[1] :]):
        prediction = ClassifierImage(own[None, None], None).prediction(model)
        inputs = prediction.network_inputs(Window.whole((1, *own.shape)))
        offsets.append([inputs.offset(axis, 0.6) for axis in (1, 2)])
    period = 8 / 0.6
    moved = (np.subtract(*offsets[::-1]) - shift + period / 2) % period - period / 2
    assert np.abs(moved).max() < 0.5
