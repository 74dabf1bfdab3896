"""Each name, argument and attribute that release 0.2.0 adds, used as a user's program would."""

import json

import numpy as np
import pytest
from scipy import ndimage

import napari_egsis as egsis
from tests.films import agreement, dabs, film, left, right
from tests.support import disc, iou
from tests.wells import well

FIRST, SECOND = (well(seed, (96, 112), 4) for seed in (0, 1))
DEFAULTS = {
    "parting": 0,
    "min_size": 0,
    "prior": "none",
    "prior_model": "facebook/sam2.1-hiera-tiny",
}
INTENSITIES = [f"intensity_{name}" for name in ("mean", "std", "min", "max", "total")]


def two_channels(image):
    return np.array([image, image // 2])


def f1(objects, scene):
    return egsis.score_objects(objects, ndimage.label(scene.truth == 2)[0]).f1


@pytest.fixture(scope="module")
def classifier():
    return egsis.fit(
        images=[two_channels(FIRST.image)],
        seeds=[FIRST.seeds],
        settings=egsis.Settings(),
        channel_axis=0,
        spacing=(0.5, 0.5),
    )


def test_the_names_are_exported():
    assert set(egsis.__all__) >= {
        *("fit", "Classifier", "read_classifier", "write_classifier"),
        *("segment_objects", "measure", "track", "link_objects"),
        *("score_objects", "ObjectScore", "Agreement"),
    }


def test_the_further_settings_have_these_defaults():
    assert {name: getattr(egsis.Settings(), name) for name in DEFAULTS} == DEFAULTS
    assert egsis.Settings(**DEFAULTS) == egsis.Settings()


def test_a_classifier_knows_what_it_was_fitted_to(classifier):
    assert isinstance(classifier, egsis.Classifier)
    assert (classifier.classes, classifier.channels) == ((1, 2), 2)
    assert (classifier.ndim, classifier.spacing) == (2, (0.5, 0.5))


def test_a_classifier_labels_another_image_and_obeys_its_seeds(classifier):
    image = two_channels(SECOND.image)
    labels = classifier.predict(image)
    assert iou(labels, SECOND.truth) > 0.85
    seeds = disc(labels.shape, SECOND.centres[0], 4).astype(np.uint8)
    last = np.moveaxis(image, 0, -1)
    corrected = classifier.predict(image=last, seeds=seeds, channel_axis=-1, spacing=(0.5, 0.5))
    assert (labels[seeds > 0] == 2).all()
    assert (corrected[seeds > 0] == 1).all()


def test_a_classifiers_probabilities_ascend_by_id(classifier):
    image = two_channels(SECOND.image)
    found = classifier.probabilities(image=image, channel_axis=0, spacing=(0.5, 0.5))
    assert (found.dtype, found.shape) == (np.float32, (2, *SECOND.truth.shape))
    np.testing.assert_allclose(found.sum(axis=0), 1, atol=1e-5)
    assert iou(found.argmax(axis=0) + 1, SECOND.truth) > 0.85


def test_labels_keep_the_shape_of_an_image_with_another_pixel_size(classifier):
    labels = classifier.predict(two_channels(SECOND.image[::2, ::2]), spacing=(1, 1))
    assert iou(labels, SECOND.truth[::2, ::2]) > 0.8


def test_a_classifier_finds_objects_and_the_planes_of_a_stack_share_no_id(classifier):
    image = two_channels(SECOND.image)
    objects = classifier.predict_objects(
        image=image, seeds=SECOND.seeds, channel_axis=0, spacing=(0.5, 0.5)
    )
    assert (objects.dtype, f1(objects, SECOND)) == (np.uint32, 1)
    stack = classifier.predict_objects(np.stack([image, image], axis=1))
    assert [f1(plane, SECOND) for plane in stack] == [1, 1]
    assert np.unique(stack).tolist() == list(range(9))


def test_a_classifier_goes_through_its_file(classifier, tmp_path):
    path, image = tmp_path / "a.classifier", two_channels(SECOND.image)
    egsis.write_classifier(path=path, classifier=classifier)
    again = egsis.read_classifier(path=str(path))
    np.testing.assert_array_equal(again.predict(image), classifier.predict(image))
    assert json.loads(path.read_bytes())["format"] == "napari-egsis classifier"


def test_a_classifier_refuses_the_thesis_method():
    with pytest.raises(egsis.InputError, match="thesis"):
        egsis.fit([FIRST.image], [FIRST.seeds], settings=egsis.Settings.thesis())


def test_objects_count_from_one_and_painted_ones_stay_under_any_minimum_size():
    objects = egsis.segment_objects(FIRST.image, FIRST.seeds)
    assert (objects.dtype, np.unique(objects).tolist()) == (np.uint32, [0, 1, 2, 3, 4])
    assert f1(objects, FIRST) == 1
    painted = egsis.segment_objects(
        image=two_channels(FIRST.image),
        seeds=FIRST.seeds,
        settings=egsis.Settings(parting=0.5, min_size=1000),
        channel_axis=0,
        spacing=(1, 1),
    )
    assert [painted[y, x] > 0 for y, x in FIRST.centres] == [True, True, True, False]


def test_the_columns_for_a_plane():
    objects = 7 * disc((60, 70), (30, 40), 20)
    table = egsis.measure(
        objects=objects,
        image=np.array([objects, 2 * objects]),
        spacing=(0.5, 0.5),
        units="µm",
        channel_axis=0,
        channel_names=["DAPI", "GFP"],
        name="well",
        classes={7: "nucleus"},
    )
    (row,), count = table.to_dict("records"), np.count_nonzero(objects)
    exact = {"image": "well", "id": 7, "class": "nucleus", "unit": "micrometer", "pixels": count}
    exact |= {"bbox_start_y": 11, "bbox_stop_y": 50, "bbox_start_x": 21, "bbox_stop_x": 60}
    exact |= {"centroid_y": 15, "centroid_x": 20, "area": count / 4, "touches_border": False}
    assert {name: row[name] for name in exact} == exact
    for channel, value in (("DAPI", 7), ("GFP", 14)):
        found = [row[f"{name}_{channel}"] for name in INTENSITIES]
        assert found == pytest.approx([value, 0, value, value, value * count])
    lengths = dict.fromkeys(("equivalent_diameter", "axis_major_length", "axis_minor_length"), 20)
    near = lengths | {"perimeter": 20 * np.pi, "circularity": 1, "eccentricity": 0}
    assert {name: row[name] for name in near} == pytest.approx(near, rel=0.03, abs=0.01)


def test_the_columns_for_a_volume():
    ball = disc((30, 30, 30), (15, 14, 13), 10).astype(np.uint8)
    (row,) = egsis.measure(ball, 3 * ball).to_dict("records")
    exact = {"unit": "pixel", "volume": ball.sum(), "centroid_z": 15, "intensity_mean": 3}
    exact |= {"bbox_start_z": 6, "bbox_stop_z": 25}
    assert {name: row[name] for name in exact} == exact
    near = {"axis_middle_length": 20, "surface": 400 * np.pi, "sphericity": 1}
    assert {name: row[name] for name in near} == pytest.approx(near, rel=0.05)


def test_the_columns_for_frames_and_planes():
    stack = np.array([disc((20, 20), (9, 9), 5)] * 2, np.uint8)
    timed = egsis.measure(stack, stack, spacing=(30, 0.65, 0.65), units=("s", "µm", "µm"))
    assert timed[["frame", "time_seconds", "id"]].to_numpy().tolist() == [[0, 0, 1], [1, 30, 1]]
    assert egsis.measure(stack, stack, axes="TYX")["frame"].tolist() == [0, 1]
    assert egsis.measure(stack, stack, by_plane=True)["plane"].tolist() == [0, 1]


def test_tracked_objects_have_their_painted_ids():
    images, truth = film(right, left, frames=4)
    strokes = dabs(truth[1], 2, 3)
    objects = egsis.track(images, {1: strokes})
    assert np.unique(objects).tolist() == [0, 2, 3]
    assert min(agreement(objects, truth, label) for label in (2, 3)) > 0.85
    seeds = np.zeros_like(truth)
    seeds[1] = strokes
    options = {"settings": egsis.Settings(), "channel_axis": -1, "spacing": (1, 1)}
    same = egsis.track(film=images[..., None], seeds=seeds, box=None, **options)
    np.testing.assert_array_equal(same, objects)


def test_an_object_in_a_box_is_tracked():
    images, truth = film(right, frames=3)
    box = np.zeros(truth.shape[1:], bool)
    box[8:33, 2:27] = True
    assert agreement(egsis.track(images, {}, box={0: box}), truth, 2) > 0.85


def test_linked_objects_keep_their_pixels_and_one_id_each():
    _, truth = film(right, left, frames=4)
    linked = egsis.link_objects(objects=truth > 0, spacing=(1, 1))
    assert (linked.dtype, np.unique(linked).tolist()) == (np.uint32, [0, 1, 2])
    assert [agreement(linked, truth, label, linked[truth == label][0]) for label in (2, 3)] == [
        1,
        1,
    ]


def test_an_object_score_has_each_figure():
    truth, found = np.zeros((2, 10, 60), np.uint8)
    truth[:, :10], truth[:, 20:30] = 1, 2
    found[:, :8], found[:, 40:45], found[:, 50:55] = 9, 3, 4
    result = egsis.score_objects(prediction=found, truth=truth)
    assert isinstance(result, egsis.ObjectScore)
    assert (result.precision, result.recall, result.f1) == pytest.approx((1 / 3, 1 / 2, 0.4))
    assert result.panoptic_quality == pytest.approx(0.4 * 0.8)
    assert (result.matched, result.false, result.missed) == (1, 2, 1)
    assert (result.splits, result.merges) == (0, 0)
    matched = {threshold: one.matched for threshold, one in result.by_iou.items()}
    assert matched == {0.5: 1, 0.6: 1, 0.7: 1, 0.8: 0, 0.9: 0}


def test_a_void_label_and_the_results_background():
    prediction = disc((30, 30), (15, 15), 8).astype(np.uint8)
    truth = prediction.copy()
    truth[15:] = 255
    options = {"void": 255, "truth_background": 0, "prediction_background": 0}
    assert egsis.score(prediction, truth, **options).iou == 1
    found = egsis.agreement(prediction, [truth, truth], **options)
    assert isinstance(found, egsis.Agreement)
    assert (found.method.iou, found.references.iou) == (1, 1)
    needed = egsis.count_clicks(
        lambda _: prediction + 1, truth, goals=[0.9], void=255, background_click=False
    )
    assert needed == {0.9: 1}
