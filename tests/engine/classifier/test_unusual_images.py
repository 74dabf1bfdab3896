"""Empty wells and unscanned parts give no objects, and images of another kind are named."""

import warnings

import numpy as np
import pytest
from scipy import ndimage
from skimage import data as pictures

import napari_egsis as egsis
from benchmarks.assays import empty_wells
from benchmarks.plates import PLATES, plate
from tests.assay import CELLS, SHAPE, X, Y, clouds, dabs, marked, stained
from tests.support import STORED

NOISE = stained(0, 7)
EMPTY = {
    "haze of 2%": 20 * clouds(10),
    "haze of 5%": 50 * clouds(5),
    "clouds of 20%": 200 * clouds(6),
    "a fine grain of 10%": 100 * clouds(2),
    "wide clouds": 150 * clouds(20),
    "a vignette": 500 * (1 - np.hypot(Y - 85, X - 85) ** 2 / 15000),
    "rows that flicker": 100 * clouds(0)[:, :1],
    "slanted bands": 100 * np.sin((X + Y) / 8),
    "a soft patch of light": 300 * np.exp(-(np.hypot(Y - 60, X - 70) ** 2) / 1800),
    "the ghosts of another plane": 30 * ndimage.gaussian_filter(1.0 * (CELLS > 0), 5),
}


@pytest.fixture(scope="module")
def classifier():
    return egsis.fit([stained(1000)], [dabs(25, positive=2)])


def warning_of(classifier, image):
    with warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always")
        classifier.predict(image)
    return " ".join(str(one.message) for one in told)


@pytest.mark.parametrize("name", EMPTY)
def test_an_empty_well_has_no_objects_and_needs_no_warning(classifier, name):
    image = NOISE + EMPTY[name]
    assert not classifier.predict_objects(image).any()
    assert (classifier.predict(image) == 1).all()
    assert warning_of(classifier, image) == ""


def test_dark_objects_have_empty_wells_too():
    classifier = egsis.fit([3000 - stained(1000)], [dabs(25, positive=2)])
    assert not classifier.predict_objects(3000 - NOISE - EMPTY["clouds of 20%"]).any()


@pytest.mark.parametrize("name", ["haze of 2%", "haze of 5%", "a vignette", "rows that flicker"])
def test_one_cell_in_a_hazy_well_is_found(classifier, name):
    objects = classifier.predict_objects(stained(1000 * (np.arange(25) == 6)) + EMPTY[name])
    assert egsis.score_objects(objects, 1 * (CELLS == 7)).f1 == 1


@pytest.mark.parametrize("name", ["crowded", "dim"])
def test_haze_on_a_real_background(data, name):
    image, seeds, others = plate(name)
    classifier = egsis.fit([image], [seeds])
    for kind, empty in empty_wells(name, *others[2]).items():
        assert classifier.predict_objects(empty[:256, :256]).max() <= 2, kind


@pytest.mark.parametrize("fill", [0, 65535, np.nan])
@pytest.mark.parametrize("offset", [0, -190])
def test_unscanned_parts_of_a_mosaic_change_nothing(classifier, fill, offset):
    tile = (stained(1000, 3) + offset + 300 * X / SHAPE[1]).clip(0).round()[:150, :150]
    mosaic = np.full((400, 450), fill, float)
    mosaic[:150, :150] = mosaic[190:340, 213:363] = tile
    expected = np.zeros(mosaic.shape, int)
    expected[:150, :150] = alone = classifier.predict_objects(tile)
    expected[190:340, 213:363] = np.where(alone, alone + 100, 0)
    assert egsis.score_objects(classifier.predict_objects(mosaic), expected).by_iou[0.8].f1 == 1


def test_a_classifier_is_fitted_on_a_mosaic_with_a_stroke_across_its_gap():
    mosaic, seeds = (np.pad(one, (0, 200)) for one in (stained(1000), dabs(25, positive=2)))
    seeds[36:39, 170:300] = 1
    classifier = egsis.fit([mosaic], [seeds])
    assert classifier.predict_objects(mosaic).max() == 25
    assert classifier.predict_objects(stained(1000, 1)).max() == 25


def test_zeros_that_were_painted_as_the_only_background_are_no_gap():
    image, seeds = np.zeros(SHAPE), np.zeros(SHAPE, np.uint8)
    image[40:120, 50:130] = NOISE[40:120, 50:130]
    seeds[10:14], seeds[78:82, 70:110] = 1, 2
    assert ((egsis.fit([image], [seeds]).predict(image) == 2) == (image > 0)).mean() > 0.98


@pytest.mark.parametrize(
    ("image", "said"),
    [
        (4095 - stained(1000), "inverted"),
        (200 + 8.0 * pictures.grass()[:170, :170], "unlike|another kind"),
        (3.0 * pictures.gravel()[:170, :170] + NOISE, "unlike|another kind"),
        (stained(70), "taken for empty, since it is far fainter"),
    ],
)
def test_an_image_that_is_far_from_the_fit_is_named(classifier, image, said):
    with pytest.warns(UserWarning, match=said):
        classifier.predict_objects(image)


def test_swapped_channels_another_exposure_and_lost_focus_are_named():
    classifier = egsis.fit([marked(12)], [dabs(12)])
    assert "channels 1 and 2 seem to be swapped" in warning_of(classifier, marked(1)[..., ::-1])
    assert "exposure" in warning_of(classifier, np.dstack([stained(200), stained(30, 1)]))
    assert "focus" in warning_of(classifier, ndimage.gaussian_filter(marked(12), (5, 5, 0)))


@pytest.mark.parametrize("name", PLATES)
def test_no_image_of_a_plate_is_named_but_an_inverted_one_is(data, name):
    image, seeds, others = plate(name)
    classifier = egsis.fit([image], [seeds])
    assert [warning_of(classifier, other) for other, _ in others] == [""] * len(others)
    assert "inverted" in warning_of(classifier, 255 - image)
    if image.ndim == 3:
        assert "swapped" in warning_of(classifier, others[0][0][..., ::-1])


def test_a_classifier_of_format_1_with_several_classes_asks_for_a_new_fit():
    classifier = egsis.read_classifier(STORED / "0.2.0/brightness.classifier")
    assert "Fit it again" in warning_of(classifier, stained(1000))
