import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import regionprops
from skimage.morphology import convex_hull_image

from napari_egsis.engine.phenotypes.columns import PER_CHANNEL, SHAPE, TOKENS, Scaling
from napari_egsis.engine.phenotypes.features import describe, reach
from napari_egsis.engine.phenotypes.measurements import _distances
from napari_egsis.errors import InputError
from tests.hub import tiny_dinov2

ONE = (1, 1, 1)


def scene(depth=1, channels=2):
    """Blobs that touch each other and the edge, with a lone pixel and a line among them."""
    random = np.random.default_rng(0)
    shape = (depth, 230, 250)
    blobs = ndimage.gaussian_filter(random.normal(size=shape), (1.5, 4, 4))
    labels = ndimage.label(blobs > np.quantile(blobs, 0.96))[0].astype(np.uint64)
    labels[:, :, ::2] *= np.uint64(1) + (labels[:, :, ::2] == 3) * np.uint64(2**40)
    labels[0, 0, 0], labels[depth // 2, 120, 100:130] = 5000, 6000
    return labels, random.uniform(0, 900, (channels, *shape)), np.unique(labels)[1:]


def alone(labels, image, own, spacing, **options):
    """Describe an object in a crop with the least margin, and without its neighbors."""
    places = np.argwhere(labels == own)
    box = np.array([places.min(axis=0), places.max(axis=0) + 1])
    margin = reach(box[None], spacing)
    crop = tuple(map(slice, (box[0] - margin).clip(0), box[1] + margin))
    return describe(np.uint8(labels[crop] == own), image[:, *crop], [1], spacing, **options)[0]


@pytest.mark.parametrize(
    ("depth", "spacing"), [(1, ONE), (1, (1, 0.7, 2.5)), (1, (1, 12, 12)), (24, (3, 1, 1))]
)
def test_a_row_is_the_same_alone_in_a_crop(depth, spacing):
    labels, image, ids = scene(depth)
    image[0, :, ::17, ::13] = np.nan
    ids = ids[::-1][:25]
    rows = describe(labels, image, ids, spacing)
    assert rows.dtype == np.float32
    assert np.isfinite(rows).all()
    each = [alone(labels, image, own, spacing) for own in ids]
    np.testing.assert_allclose(each, rows, rtol=1e-5, atol=1e-6)


def test_so_are_dinov2s_tokens(tmp_path):
    name = str(tiny_dinov2(tmp_path))
    labels, image, ids = scene()
    rows = describe(labels, image, ids[-4:], ONE, dinov2=name)
    each = [alone(labels, image, own, ONE, dinov2=name) for own in ids[-4:]]
    np.testing.assert_allclose(each, rows, rtol=1e-4, atol=1e-4)
    np.testing.assert_array_equal(rows[:, :-TOKENS], describe(labels, image, ids[-4:], ONE))
    assert np.ptp(rows[:, -TOKENS:], axis=0).max() > 0.01
    assert describe(labels, image, [], ONE, dinov2=name).shape == (0, rows.shape[1])


@pytest.mark.parametrize("channels", [1, 2, 5])
def test_the_model_knows_the_columns_by_the_rows_length(channels):
    labels, image, ids = scene(channels=channels)
    rows = describe(labels, image, ids[:2], ONE)
    for given in (rows, np.pad(rows, [(0, 0), (0, TOKENS)])):
        weights = Scaling.of(given, np.arange(2)).weights
        assert len(weights) == rows.shape[1]
        assert (weights[0], weights[-1]) == (SHAPE["sizes"].weight, PER_CHANNEL["total"].weight)


def test_size_and_intensity_against_a_worked_example():
    labels = np.pad(np.ones((1, 6, 10), int), [(0, 0), (30, 30), (30, 30)])
    row = describe(labels, np.where(labels, 80, 20)[None], [1], (1, 2, 1))[0]
    np.testing.assert_allclose(row[[0, 2, 3]], [120, 10 / 12**0.5, 12 / 12**0.5], rtol=1e-6)
    np.testing.assert_allclose(row[10:17], [80, 80, 80, 20, 20, 20, 20])


def test_solidity_is_near_that_of_the_convex_hull():
    labels, image, ids = scene()
    numbered = np.searchsorted(ids, labels) + (labels > 0)
    expected = [
        one.area / convex_hull_image(one.image, offset_coordinates=False).sum()
        for one in regionprops(numbered[0])
        if min(one.image.shape) > 2
    ]
    wide = [min(one.image.shape) > 2 for one in regionprops(numbered[0])]
    assert min(expected) < 0.8
    np.testing.assert_allclose(describe(labels, image, ids[wide], ONE)[:, 9], expected, atol=0.02)


def test_distances_are_near_the_euclidean_ones():
    mask, spacing = scene(12)[0][:, :60, :60] > 0, (2.0, 1.0, 1.0)
    exact = sum(ndimage.distance_transform_edt(side, spacing) for side in (mask, ~mask))
    ratios = _distances(mask, spacing) / exact
    assert 0.999 < ratios.min() <= ratios.max() < 1.25


@pytest.mark.parametrize("value", [0, 7, np.nan, 1e300])
def test_an_object_that_fills_a_constant_image(value):
    rows = describe(np.ones((1, 1, 5), int), np.full((1, 1, 1, 5), value), [1], ONE)
    assert np.isfinite(rows).all()


def test_no_ids_and_missing_ids():
    labels, image, ids = scene()
    width = describe(labels, image, ids[:1], ONE).shape[1]
    assert describe(labels, image, [], ONE).shape == (0, width)
    assert min(reach(np.zeros((0, 2, 3), int), ONE)) > 0
    for missing in (0, 4000):
        with pytest.raises(InputError, match=f"no object with the id {missing}"):
            describe(labels, image, [1, missing], ONE)
    with pytest.raises(InputError, match="no object with the id 257"):
        describe(labels.astype(np.uint8), image, [257], ONE)
