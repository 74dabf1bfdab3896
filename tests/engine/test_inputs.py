"""Every form of an array gives the clean one's result, or a message that names the cause."""

import itertools

import dask.array
import numpy as np
import pytest
import zarr

import napari_egsis as egsis
from napari_egsis.engine.image.intensity import levels_of
from napari_egsis.engine.image.layout import Layout
from tests.support import ball_scene, iou


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def with_alpha(image):
    return np.dstack([image, np.full(image.shape[:2], 255, np.uint8)])


CONTAINERS = {
    "fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=1)[:, ::2],
    "read-only": read_only,
    "dask": lambda a: dask.array.from_array(a, 16),
    "zarr": zarr.array,
    "lists": lambda a: a.tolist(),
    "big-endian": lambda a: a.astype(">u2"),
    "int64": lambda a: a.astype(np.int64),
    "uint64": lambda a: a.astype(np.uint64),
    "float16": lambda a: a.astype(np.float16),
}
SCALES = {
    "0 to 1": lambda a: a / 255,
    "float32": lambda a: a.astype(np.float32) / 255,
    "narrow uint16": lambda a: a.astype(np.uint16) + 33000,
    "signed": lambda a: (a.astype(int) - 128).astype(np.int8),
    "far from zero": lambda a: a.astype(np.int64) + 2**40,
    "tiny": lambda a: a * 1e-30,
    "alpha": with_alpha,
}


@pytest.fixture(params=["color", "grey"])
def hard(request, scene):
    """So noisy that any change in the arithmetic would show in the result."""
    noise = np.random.default_rng(1).integers(0, 200, scene.image.shape)
    image = (scene.image // 5 + noise).astype(np.uint8)
    image = image if request.param == "color" else image[..., 0]
    return image, scene.seeds, egsis.segment(image, scene.seeds)


@pytest.mark.parametrize("form", CONTAINERS | SCALES)
def test_image_forms(hard, form):
    image, seeds, clean = hard
    given = (CONTAINERS | SCALES)[form](image)
    before = np.array(given)
    np.testing.assert_array_equal(egsis.segment(given, seeds), clean)
    np.testing.assert_array_equal(given, before)


def test_two_channels_of_float16_are_not_compared_out_of_their_range(scene):
    image = scene.image[..., ::2]
    with np.errstate(over="raise"):
        labels = egsis.segment(image.astype(np.float16), scene.seeds)
    np.testing.assert_array_equal(labels, egsis.segment(image, scene.seeds))


def test_8_bit_values_and_their_float32_copies_get_the_same_levels():
    for low, high in itertools.product(range(0, 60, 7), range(180, 256)):
        ramp = np.arange(low, high + 1).repeat(2).astype(np.uint8).reshape(1, 1, 1, -1)
        layout = Layout(ramp.shape[1:], 0, (1, 1, 1))
        exact, copy = (levels_of(a, layout) for a in (ramp, ramp / np.float32(255)))
        np.testing.assert_array_equal(copy, exact)


@pytest.mark.parametrize("form", CONTAINERS)
def test_seed_forms(hard, form):
    image, seeds, clean = hard
    given = CONTAINERS[form](seeds.copy())
    np.testing.assert_array_equal(egsis.segment(image, given), clean)
    np.testing.assert_array_equal(given, seeds)


def test_bool_and_grey_stored_as_rgb(scene):
    mask = scene.truth == 2
    for image in (mask, np.dstack([mask * 255] * 3)):
        np.testing.assert_array_equal(egsis.segment(image, scene.seeds), scene.truth)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e9])
def test_a_few_bad_pixels_change_nothing_elsewhere(scene, value):
    image = scene.image.astype(float)
    image[[0, 10, 35], [0, 60, 30]] = value
    labels = egsis.segment(image, scene.seeds)
    assert np.count_nonzero(labels != egsis.segment(scene.image, scene.seeds)) <= 3


def test_channels_first(scene):
    first = np.moveaxis(scene.image, -1, 0)
    labels = egsis.segment(first, scene.seeds, channel_axis=0)
    np.testing.assert_array_equal(labels, egsis.segment(scene.image, scene.seeds))
    with pytest.raises(egsis.InputError, match="channel axis to 0"):
        egsis.segment(first, scene.seeds)


@pytest.mark.parametrize("count", [1, 2, 4, 5, 40])
def test_the_last_of_any_number_of_channels_counts(scene, count):
    image = np.dstack([np.zeros((60, 80, count - 1)), scene.image[..., 0]])
    assert iou(egsis.Segmenter(image).segment(scene.seeds), scene.truth) > 0.98


@pytest.mark.parametrize("planes", [1, 3])
@pytest.mark.parametrize("axis", [0, 2])
def test_a_stack_of_few_planes_is_not_color(planes, axis):
    image, seeds, truth = (np.moveaxis(a[12 : 12 + planes], 0, axis) for a in ball_scene())
    assert iou(egsis.Segmenter(image).segment(seeds), truth) > 0.95


@pytest.mark.parametrize("settings", [egsis.Settings(superpixels=10**6), egsis.Settings.thesis()])
@pytest.mark.parametrize("shape", [(30, 30), (1, 50), (50, 1), (1, 2), (2, 2, 2)])
@pytest.mark.parametrize("value", [7, np.nan])
def test_degenerate_images_give_a_valid_result(shape, value, settings):
    seeds = np.zeros(shape, int)
    seeds.flat[0], seeds.flat[-1] = 1, 2
    labels = egsis.segment(np.full(shape, value), seeds, settings=settings)
    assert (labels.shape, labels.flat[0], labels.flat[-1]) == (shape, 1, 2)
    assert np.isin(labels, [1, 2]).all()


@pytest.mark.parametrize("ids", [(5, 9), (70000, 3), (2**62, 2**40)])
def test_any_ids_come_back(scene, ids):
    names = np.array([0, *ids])
    labels = egsis.segment(scene.image, names[scene.seeds])
    np.testing.assert_array_equal(labels, names[egsis.segment(scene.image, scene.seeds)])


def test_one_pixel_seeds_in_one_superpixel_keep_their_labels(scene):
    scene.seeds[10, 10:13] = 2, 3, 1
    assert egsis.segment(scene.image, scene.seeds)[10, 10:13].tolist() == [2, 3, 1]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda s: 0 * s, "no seeds. Paint"),
        (lambda s: s == 2, "only one class"),
        (lambda s: -s.astype(int), "not -1. Paint"),
        (lambda s: s / 2, "not 0.5. Paint"),
        (lambda s: np.where(s, s, np.nan), "not nan"),
        (lambda s: s[:50], r"\(50, 80\).*\(60, 80\)"),
        (lambda s: s.T, "EXIF rotation"),
        (lambda s: np.arange(s.size).reshape(s.shape), "limit is 1,000"),
    ],
)
def test_bad_seeds(scene, spoil, message):
    with pytest.raises(egsis.InputError, match=message):
        egsis.segment(scene.image, spoil(scene.seeds))


@pytest.mark.parametrize(
    "option", [{"spacing": (1, 0)}, {"spacing": (1, 1, 1)}, {"channel_axis": 5}], ids=str
)
def test_bad_options(scene, option):
    with pytest.raises(egsis.InputError, match=next(iter(option))):
        egsis.segment(scene.image, scene.seeds, **option)
