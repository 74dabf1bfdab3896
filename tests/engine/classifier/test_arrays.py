"""The arrays that `fit` and a classifier take, and those that they refuse."""

import dask.array
import numpy as np
import pytest

import napari_egsis as egsis
from tests.support import iou
from tests.wells import well

FIRST, NEXT = (well(n, (96, 112), 4) for n in (0, 1))


def tinted(image):
    return (np.dstack([image / 2, image / 3, 255 - image / 2])).astype(np.uint8)


@pytest.fixture(scope="module")
def grey():
    return egsis.fit([FIRST.image], [FIRST.seeds])


@pytest.fixture(scope="module")
def color():
    return egsis.fit([tinted(FIRST.image)], [FIRST.seeds])


FORMS = {
    "float": lambda image: image / 512,
    "big-endian": lambda image: image.astype(">u2"),
    "64 bits": lambda image: image.astype(np.int64) - 1000,
    "Fortran": np.asfortranarray,
    "dask": lambda image: dask.array.from_array(image, 40),
    "lists": lambda image: image.tolist(),
    "one channel": lambda image: image[..., None],
    "one slice": lambda image: image[None],
    "grey as RGB": lambda image: np.dstack([image] * 3),
    "grey with alpha": lambda image: np.dstack([image, np.full_like(image, 65535)]),
}


@pytest.mark.parametrize("form", FORMS)
def test_storage_does_not_change_the_result(grey, form):
    expected, image = grey.predict(NEXT.image), FORMS[form](NEXT.image)
    assert np.array_equal(grey.predict(image).squeeze(), expected)
    seeds = FIRST.seeds[None] if form == "one slice" else FIRST.seeds
    refitted = egsis.fit([FORMS[form](FIRST.image)], [seeds])
    assert (refitted.predict(NEXT.image) != expected).mean() < 0.001


def test_the_same_input_gives_the_same_labels_and_is_left_alone(grey):
    image, seeds = FIRST.image.astype(np.float32), FIRST.seeds.copy()
    image.flags.writeable = seeds.flags.writeable = False
    again = egsis.fit([image], [seeds])
    assert np.array_equal(again.probabilities(image), grey.probabilities(FIRST.image))


def test_channels_are_where_they_were_in_the_fit_unless_one_says(color):
    image = tinted(NEXT.image)
    expected, first = color.predict(image), np.moveaxis(image, -1, 0)
    assert iou(expected, NEXT.truth) > 0.85
    assert np.array_equal(color.predict(first, channel_axis=0), expected)
    assert np.array_equal(color.predict(np.dstack([image, np.full((96, 112), 255)])), expected)
    other = egsis.fit([np.moveaxis(tinted(FIRST.image), -1, 0)], [FIRST.seeds], channel_axis=0)
    assert np.array_equal(other.predict(first), expected)


def test_a_classifier_of_planes_takes_a_stack_plane_by_plane(grey, color):
    planes = [NEXT.image, FIRST.image // 4]
    assert np.array_equal(grey.predict(np.array(planes)), list(map(grey.predict, planes)))
    planes = list(map(tinted, planes))
    assert np.array_equal(color.predict(np.array(planes)), list(map(color.predict, planes)))


def test_probabilities_agree_with_the_labels(grey):
    probabilities = grey.probabilities(NEXT.image)
    assert probabilities.dtype == np.float32
    assert np.allclose(probabilities.sum(axis=0), 1)
    assert np.array_equal(probabilities.argmax(axis=0) + 1, grey.predict(NEXT.image))


@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (50, 1), (2, 2), (5, 7), (33, 65)], ids=str)
def test_tiny_images(grey, shape):
    image, seeds = NEXT.image[: shape[0], : shape[1]], np.zeros(shape, np.uint8)
    seeds[0, 0] = 2
    assert grey.predict(image, seeds)[0, 0] == 2
    if image.size > 1:
        seeds[-1, -1] = 1
        assert egsis.fit([image], [seeds]).predict(image).shape == shape


def test_images_may_each_hold_one_class_or_no_seeds():
    seeds = [FIRST.seeds * (FIRST.seeds == 2), NEXT.seeds * (NEXT.seeds == 1), 0 * NEXT.seeds]
    classifier = egsis.fit([FIRST.image, NEXT.image, NEXT.image], seeds)
    assert iou(classifier.predict(NEXT.image), NEXT.truth) > 0.8


def test_without_the_cut_noise_shows():
    noisy = well(0, noise=150, count=6)
    plain = egsis.fit([noisy.image], [noisy.seeds], settings=egsis.Settings(refine=False))
    cut = egsis.fit([noisy.image], [noisy.seeds])
    outlines = [np.count_nonzero(np.diff(one.predict(noisy.image))) for one in (plain, cut)]
    assert outlines[0] > outlines[1]


def test_an_image_that_does_not_fit_is_told_why(grey, color):
    volume = well(0, (6, 48, 48), 1)
    deep = egsis.fit([volume.image], [volume.seeds], spacing=(1, 1, 1))
    refusals = {
        "1 channel, and this one has 3": lambda: grey.predict(tinted(NEXT.image)),
        "3 channels, and this one has 1": lambda: color.predict(NEXT.image),
        "for volumes": lambda: deep.predict(NEXT.image),
        "8 times apart": lambda: deep.predict(volume.image, spacing=(1000, 1000, 1000)),
        "3 positive numbers": lambda: deep.predict(volume.image, spacing=(1, 1)),
        "class 3, and the classifier knows only 1, 2": lambda: grey.predict(
            NEXT.image, 3 * (NEXT.seeds > 0)
        ),
        "Width and height are swapped": lambda: grey.predict(NEXT.image, NEXT.seeds.T),
        "real numbers": lambda: grey.predict(NEXT.image * 1j),
    }
    for message, call in refusals.items():
        with pytest.raises(egsis.InputError, match=message):
            call()


def test_what_cannot_be_fitted_is_told_why():
    image, seeds, volume = FIRST.image, FIRST.seeds, well(0, (6, 48, 48), 1)
    refusals = {
        "two lists": (image, seeds),
        "2 images and 1": ([image, image], [seeds]),
        "0 images": ([], []),
        "no seeds": ([image], [0 * seeds]),
        "only one class": ([image], [seeds > 0]),
        "Image 1: The shape": ([image, image], [seeds, seeds[1:]]),
        "whole numbers": ([image], [seeds / 3]),
        "same channels": ([image, tinted(image)], [seeds, seeds]),
        "planes and others volumes": ([image, volume.image], [seeds, volume.seeds]),
        "limit is 32": ([image], [image]),
    }
    for message, given in refusals.items():
        with pytest.raises(egsis.InputError, match=message):
            egsis.fit(*given)
    with pytest.raises(egsis.InputError, match="thesis"):
        egsis.fit([image], [seeds], settings=egsis.Settings.thesis())
