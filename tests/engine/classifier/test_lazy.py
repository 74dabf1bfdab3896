"""Lazy images and seeds give the results of those in memory, and are read tile by tile."""

import cloudpickle
import dask.array
import numpy as np
import pytest
import zarr

import napari_egsis as egsis
from tests.wells import well

FIRST, WIDE = well(0), well(1, (500, 900), 60)
METHODS = ("predict", "predict_objects")


class Counted:
    """A chunked array that records the size of each read."""

    def __init__(self, values, chunks):
        self.values, self.chunks, self.reads = values, chunks, []
        self.shape, self.dtype, self.ndim = values.shape, values.dtype, values.ndim

    def __getitem__(self, index):
        self.reads.append(self.values[index].size)
        return self.values[index]


@pytest.fixture(scope="module")
def grey():
    return egsis.fit([FIRST.image], [FIRST.seeds])


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    features = "napari_egsis.engine.classifier.features"
    monkeypatch.setattr(f"{features}.resampled._PLANE_TILE", (1, 192, 192))
    monkeypatch.setattr(f"{features}.resampled._VOLUME_TILE", (16, 48, 48))


def lower_the_limit(monkeypatch):
    for module in ("image.layout", "classifier.tiling"):
        monkeypatch.setattr(f"napari_egsis.engine.{module}.MAX_PIXELS", 1000)


def check(monkeypatch, predict, image, seeds, lazy, **options):
    """Within the limit the result is the same array, and past it a dask array of that."""
    expected = predict(image, seeds, **options)
    assert len(np.unique(expected)) > 1
    for kind in (np.ndarray, dask.array.Array):
        found = predict(lazy(image), None if seeds is None else lazy(seeds), **options)
        assert isinstance(found, kind)
        assert found.dtype == expected.dtype
        assert np.array_equal(np.asarray(found), expected)
        lower_the_limit(monkeypatch)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "lazy",
    [lambda a: dask.array.from_array(a, 100), lambda a: zarr.array(a, chunks=(128, 256))],
    ids=["dask", "zarr"],
)
def test_a_lazy_plane_with_lazy_seeds(monkeypatch, grey, method, lazy):
    seeds = np.zeros_like(WIDE.seeds)
    seeds[WIDE.centres[0][0], :] = 1
    seeds[186:198, 186:198] = 2
    check(monkeypatch, getattr(grey, method), WIDE.image, seeds, lazy)


@pytest.mark.parametrize("method", METHODS)
def test_a_lazy_stack_in_color_at_another_pixel_size(monkeypatch, method):
    def tinted(image):
        return np.stack([image // 2, image // 3, 255 - image // 2], axis=-1)

    color = egsis.fit([tinted(FIRST.image)], [FIRST.seeds], spacing=(1, 1))
    stack = tinted(np.array([WIDE.image[:250, :200], WIDE.image[250:, 300:500]]))
    seeds = np.zeros(stack.shape[:3], np.uint8)
    seeds[1, 20:26, 20:26] = 2
    check(monkeypatch, getattr(color, method), stack, seeds, zarr.array, spacing=(1.3, 1.3))


@pytest.mark.parametrize("method", METHODS)
def test_a_lazy_volume(monkeypatch, method):
    volume = well(0, (24, 64, 64), 3, 7, noise=20)
    predict = getattr(egsis.fit([volume.image], [volume.seeds]), method)
    check(monkeypatch, predict, volume.image, None, lambda a: dask.array.from_array(a, 20))


def test_probabilities_of_a_lazy_image_keep_their_limit(monkeypatch, grey):
    lazy = dask.array.from_array(FIRST.image, 100)
    assert np.array_equal(grey.probabilities(lazy), grey.probabilities(FIRST.image))
    lower_the_limit(monkeypatch)
    for call in (lambda: grey.probabilities(lazy), lambda: grey.predict(FIRST.image)):
        with pytest.raises(egsis.InputError, match="too large"):
            call()


@pytest.mark.parametrize("method", METHODS)
def test_no_read_holds_the_whole_image(monkeypatch, grey, method):
    statistics = "napari_egsis.engine.classifier.features.statistics"
    monkeypatch.setattr(f"{statistics}._WHOLE", 1000)
    monkeypatch.setattr(f"{statistics}._PLANE_WINDOW", (1, 128, 128))
    sizes, store = [], dask.array.Array.store

    def counted(array, *given, **options):
        sizes.append(array.size)
        return store(array, *given, **options)

    monkeypatch.setattr(dask.array.Array, "store", counted)
    image = np.tile(WIDE.image[:192], 3)
    seeds = Counted(np.zeros(image.shape, np.uint8), (64, 64))
    assert isinstance(getattr(grey, method)(Counted(image, (64, 64)), seeds), np.ndarray)
    assert max(sizes) < image.size / 3
    assert max(seeds.reads) <= 64 * 64


def test_past_the_limit_only_the_tiles_asked_for_are_read(monkeypatch, grey):
    expected, image = grey.predict(WIDE.image), Counted(WIDE.image, (64, 64))
    lower_the_limit(monkeypatch)
    classes, objects = grey.predict(image), grey.predict_objects(image)
    image.reads.clear()
    assert objects.max().compute() > 40
    assert not image.reads
    assert np.array_equal(classes[:100, :100].compute(), expected[:100, :100])
    assert 0 < sum(image.reads) < WIDE.image.size / 2


def test_a_lazy_image_that_does_not_fit_is_refused_at_once(monkeypatch, grey):
    lower_the_limit(monkeypatch)
    lazy = dask.array.from_array(FIRST.image, 100)
    refusals = {
        "real numbers": lambda: grey.predict(lazy * 1j),
        "this one has 2": lambda: grey.predict(dask.array.stack([lazy] * 2), channel_axis=0),
        "is not an axis": lambda: grey.predict(lazy[None], channel_axis=5),
        "shape of the seeds": lambda: grey.predict(lazy, lazy[1:]),
    }
    for message, call in refusals.items():
        with pytest.raises(egsis.InputError, match=message):
            call()


@pytest.mark.parametrize("method", METHODS)
def test_a_lazy_result_can_go_to_another_process(monkeypatch, grey, method):
    expected = getattr(grey, method)(FIRST.image)
    lower_the_limit(monkeypatch)
    found = getattr(grey, method)(dask.array.from_array(FIRST.image, 100))
    assert np.array_equal(cloudpickle.loads(cloudpickle.dumps(found)).compute(), expected)
