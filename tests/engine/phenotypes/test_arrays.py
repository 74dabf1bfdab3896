import pickle

import dask.array as da
import numpy as np
import pytest

from napari_egsis import InputError, Settings
from napari_egsis.engine.phenotypes.arrays import fit_object_classifier
from tests.engine.phenotypes.plates import PHENOTYPES, well
from tests.hub import tiny_dinov2

CLASSES = [0, 1] * 8
TRUTH = dict(enumerate(CLASSES, 1))
IMAGE, OBJECTS = well("marker", CLASSES, 0)
SOME = {n: TRUTH[n] for n in range(1, 7)}


@pytest.mark.parametrize("phenotype", PHENOTYPES)
def test_other_wells_come_out_right_also_with_one_class(phenotype):
    image, objects = well(phenotype, CLASSES, 1)
    model = fit_object_classifier([image], [objects], [TRUTH])
    for classes in ([0] * 25, [1] * 25, [0] * 23 + [1] * 2):
        found = model.predict(*well(phenotype, classes, 2, exposure=1.1))
        assert found == dict(enumerate(classes, 1))


def test_names_may_be_anything_and_images_may_lack_examples():
    names = {0: ("a", 1), 1: 7}
    examples = [{}, {1: names[0]}, {np.int64(2): names[1]}]
    model = pickle.loads(pickle.dumps(fit_object_classifier([IMAGE] * 3, [OBJECTS] * 3, examples)))
    table = model.probabilities(IMAGE, OBJECTS)
    assert list(table) == list(model.classes) == [("a", 1), 7]
    assert table.index.name == "id"
    expected = {n: names[own] for n, own in TRUTH.items()}
    assert table.idxmax(axis=1).to_dict() == model.predict(IMAGE, OBJECTS) == expected
    assert model.predict(IMAGE, 0 * OBJECTS) == {}
    assert model.probabilities(IMAGE, 0 * OBJECTS).shape == (0, 2)


@pytest.mark.parametrize(
    ("image", "objects", "options"),
    [
        (IMAGE / 65535, OBJECTS.astype(float), {}),
        (IMAGE.astype(">u2"), np.asfortranarray(OBJECTS).astype(">i4"), {}),
        (da.from_array(IMAGE), da.from_array(OBJECTS), {}),
        (np.moveaxis(IMAGE, -1, 0), OBJECTS, {"channel_axis": 0}),
        (IMAGE[None], OBJECTS[None], {"spacing": (5, 0.3, 0.3)}),
    ],
)
def test_storage_changes_nothing(image, objects, options):
    plain = fit_object_classifier([IMAGE], [OBJECTS], [SOME]).probabilities(IMAGE, OBJECTS)
    model = fit_object_classifier([image], [objects], [SOME], **options)
    np.testing.assert_allclose(model.probabilities(image, objects), plain, atol=1e-3)


def test_grey_may_come_as_rgba():
    grey = (IMAGE[..., 1] // 4).astype(np.uint8)
    model = fit_object_classifier([grey], [OBJECTS], [SOME])
    rgba = np.dstack([grey, grey, grey, np.full_like(grey, 255)])
    assert model.probabilities(rgba, OBJECTS).equals(model.probabilities(grey, OBJECTS))


def test_a_volume():
    image = np.pad(np.stack([IMAGE] * 3), [(2, 2), (0, 0), (0, 0), (0, 0)], constant_values=130)
    objects = np.pad(np.stack([OBJECTS] * 3), [(2, 2), (0, 0), (0, 0)])
    model = fit_object_classifier([image], [objects], [SOME], spacing=(2, 0.5, 0.5))
    assert model.predict(image, objects) == TRUTH
    with pytest.raises(InputError, match="for volumes"):
        model.predict(IMAGE, OBJECTS)


def test_another_pixel_size():
    image, objects = well("elongated", CLASSES, 0)
    model = fit_object_classifier([image], [objects], [TRUTH], spacing=(0.6, 0.6))
    assert model.predict(image.repeat(2, 0), objects.repeat(2, 0), spacing=(0.3, 0.6)) == TRUTH


def test_dinov2_takes_part(tmp_path):
    settings = Settings(features="dinov2", model=tiny_dinov2(tmp_path))
    models = [
        fit_object_classifier([IMAGE], [OBJECTS], [{1: 0, 2: 1}], settings=one)
        for one in (settings, None)
    ]
    deep, plain = (model.probabilities(IMAGE, OBJECTS) for model in models)
    assert deep.idxmax(axis=1).to_dict() == TRUTH
    assert not np.allclose(deep, plain)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((IMAGE, OBJECTS, SOME), "takes lists"),
        (([IMAGE], [OBJECTS], []), "one of each"),
        (([], [], []), "two classes"),
        (([IMAGE], [OBJECTS], [{1: "a", 2: "a"}]), "two classes"),
        (([IMAGE], [OBJECTS], [{1: "a", 99: "b"}]), "id 99"),
        (([IMAGE], [OBJECTS], [{1: "a", 2: np.nan}]), "object 2 is nan"),
        (([IMAGE], [OBJECTS], [["a", "b"]]), "dict of ids"),
        (([IMAGE], [OBJECTS[1:]], [SOME]), "same pixels"),
        (([np.moveaxis(IMAGE, -1, 0)], [OBJECTS], [SOME]), "channel axis"),
        (([IMAGE], [OBJECTS > 0], [SOME]), "a mask"),
        (([IMAGE], [1 + (OBJECTS > 0)], [SOME]), "are classes"),
        (([IMAGE], [OBJECTS / 3], [SOME]), "whole numbers"),
        (([IMAGE, IMAGE[..., 0]], [OBJECTS] * 2, [SOME] * 2), "same channels"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    with pytest.raises(InputError, match=message):
        fit_object_classifier(*arguments)


def test_other_channels_are_refused():
    with pytest.raises(InputError, match="2 channel"):
        fit_object_classifier([IMAGE], [OBJECTS], [SOME]).predict(IMAGE[..., 0], OBJECTS)
