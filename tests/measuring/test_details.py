"""Hulls, medians, backgrounds, neighbours and ratios, against libraries and worked examples."""

from itertools import combinations

import dask.array
import numpy as np
import pandas as pd
import pytest
from scipy import ndimage
from scipy.spatial import ConvexHull, distance
from skimage.measure import regionprops

from napari_egsis.errors import InputError
from napari_egsis.io.source.geometry import Axis, Geometry
from napari_egsis.io.source.image import Source
from napari_egsis.measuring import details, owners
from napari_egsis.measuring.arrays import measure
from napari_egsis.measuring.columns import unit_of
from napari_egsis.measuring.table import object_table
from tests.measuring.test_measure import blobs
from tests.support import disc

SCENES = [((60, 70), (1, 1)), ((60, 70), (0.3, 0.8)), ((14, 30, 34), (2, 0.5, 0.7))]


def hull_of(inside, spacing):
    halves = np.vstack([np.eye(inside.ndim), -np.eye(inside.ndim)]) / 2
    return ConvexHull((np.argwhere(inside)[:, None] + halves).reshape(-1, inside.ndim) * spacing)


@pytest.mark.filterwarnings("ignore:Failed to get convex hull", "ignore:divide by zero")
@pytest.mark.parametrize(("shape", "spacing"), SCENES)
def test_solidity_and_the_largest_feret_diameter_agree_with_regionprops(shape, spacing):
    objects = blobs(shape)[0]
    table, regions = measure(objects, spacing=spacing), regionprops(objects, spacing=spacing)
    pairs = [(t, r) for t, r in zip(table.itertuples(), regions, strict=True) if r.area_convex]
    assert len(pairs) > 5
    for row, region in pairs:
        assert row.solidity == pytest.approx(region.solidity)
        # scikit-image fills the hull with pixels, and takes the hull of those.
        assert -1e-9 < region.feret_diameter_max - row.feret_diameter_max < max(spacing) / 2


@pytest.mark.parametrize("spacing", [(1, 1), (0.3, 0.8), (1, 1, 1), (2, 0.5, 0.7)])
def test_feret_diameters_are_the_extremes_of_all_directions(spacing):
    scattered = np.random.default_rng(0).integers(-400, 12, (9,) * len(spacing)).clip(0)
    objects = scattered if len(spacing) == 3 else blobs((40, 50))[0]
    for row in measure(objects, spacing=spacing).itertuples():
        hull = hull_of(objects == row.id, spacing)
        corners, normals = hull.points[hull.vertices], hull.equations[:, :-1]
        if len(spacing) == 3:  # The narrowest direction may also be across two edges.
            edges = np.diff(hull.points[hull.simplices[:, [0, 1, 2, 0]]], axis=1).reshape(-1, 3)
            normals = np.cross(*edges[np.transpose(list(combinations(range(len(edges)), 2)))])
            normals = normals[np.linalg.norm(normals, axis=1) > 1e-6]
        widths = np.ptp(corners @ normals.T, axis=0) / np.linalg.norm(normals, axis=1)
        assert row.feret_diameter_min == pytest.approx(widths.min())
        assert row.feret_diameter_max == pytest.approx(distance.pdist(corners).max())


@pytest.mark.parametrize(("shape", "spacing"), SCENES)
@pytest.mark.parametrize("levels", [3, 4000])
def test_medians_and_neighbours_agree_with_scipy(shape, spacing, levels):
    objects, image = blobs(shape)
    table = measure(objects, image % levels, spacing=spacing)
    medians = ndimage.median(image % levels * 1.0, objects, table["id"])
    np.testing.assert_array_equal(table["intensity_median"], medians)
    between = distance.squareform(distance.pdist(table.filter(like="centroid")))
    np.testing.assert_allclose(table["neighbor_distance"], np.sort(between)[:, 1])


@pytest.mark.parametrize(
    ("shape", "spacing", "reach"),
    [((60, 70), (1, 1), 8), ((60, 70), (0.8, 0.5), 4), ((14, 30, 34), (2, 1, 1), 5)],
)
def test_the_background_is_the_median_of_a_ring_clear_of_all_objects(shape, spacing, reach):
    objects, image = blobs(shape)
    objects[objects % 4 < 2] = 0
    clear = ndimage.distance_transform_edt(objects == 0, spacing) > 2 * min(spacing) + 1e-9
    for row in measure(objects, image, spacing=spacing).itertuples():
        near = ndimage.distance_transform_edt(objects != row.id, spacing) < reach + 1e-9
        assert row.intensity_background == np.median(image[near & clear])
        own = image[objects == row.id] - row.intensity_background
        assert row.intensity_corrected_mean == pytest.approx(own.mean())
        assert row.intensity_corrected_total == pytest.approx(own.sum())


def test_a_cell_within_a_colony_gets_the_background_outside_it_unless_that_is_far():
    objects = np.pad(np.arange(1, 82).reshape(9, 9).repeat(10, 0).repeat(10, 1), 9)
    image = np.where(ndimage.binary_dilation(objects, iterations=2), 500.0, 100.0)
    image[:5, 30:35] = image[10, 10] = np.nan
    table = measure(objects, image)
    backgrounds = table["intensity_background"].to_numpy().reshape(9, 9)
    np.testing.assert_equal(backgrounds[4], [100] * 3 + [np.nan] * 3 + [100] * 3)
    assert table["intensity_corrected_total"][0] == 99 * 400
    assert table["intensity_median"].eq(500).all()


def test_narrow_gaps_are_the_background_where_there_is_no_other():
    objects = np.kron(np.arange(1, 10).reshape(3, 3), np.pad(np.ones((6, 6), int), 2))
    assert measure(objects, 7 + objects)["intensity_background"].eq(7).all()


def test_an_object_alone_in_its_frame_has_no_neighbour():
    frames = np.zeros((2, 5, 9), int)
    frames[:, 1, 1], frames[1, 4, 5] = 1, 2
    table = measure(frames, axes="TYX", spacing=(2, 2), units="um")
    np.testing.assert_equal(table["neighbor_distance"].to_numpy(), [np.nan, 10, 10])
    assert [unit_of(name, "micrometer") for name in ("width", "solidity")] == ["µm", ""]


@pytest.mark.parametrize("shape", [(60, 70), (14, 30, 34)])
def test_tiles_change_no_value(shape, monkeypatch):
    objects, image = blobs(shape)
    objects[..., disc((shape[-2:]), (20, 24), 5)] = 999
    whole = measure(objects, image)
    monkeypatch.setattr(owners, "_PLANE_TILE", (1, 17, 23))
    monkeypatch.setattr(owners, "_VOLUME_TILE", (9, 12, 12))
    tiled = measure(dask.array.from_array(objects, 25), dask.array.from_array(image, 19))
    pd.testing.assert_frame_equal(tiled, whole)


def test_what_an_object_is_too_large_for_is_empty(monkeypatch):
    objects = disc((60, 70), (25, 25), 20) + 2 * disc((60, 70), (50, 60), 5)
    whole = measure(objects, objects)
    monkeypatch.setattr(details, "_LARGEST", 1000)
    monkeypatch.setattr(details, "_TILES", {2: ((1, 30, 30), 20)})
    table = measure(objects, objects)
    assert table.iloc[1].equals(whole.iloc[1])
    kept = table.iloc[0].dropna()
    assert kept.equals(whole.iloc[0][kept.index])
    assert len(kept) == whole.shape[1] - 9


def test_regions_have_a_skeleton_and_a_median_and_the_basic_table_has_neither():
    classes = np.ones((40, 60), np.uint8)
    classes[5:9, 5:55] = classes[20:24, 10:40] = 2
    image = Source((10 * classes,), Geometry((Axis("Y"), Axis("X"))))
    table = object_table(classes, image, class_names={2: "vessel", 3: "absent"}, regions=True)
    assert table.loc[0, ["skeleton_length", "width"]].tolist() == pytest.approx([80, 4], rel=0.02)
    assert table["intensity_median"][0] == 20
    assert table.filter(regex="solidity|feret|neighbor|background|corrected").isna().all(axis=None)
    assert np.isnan(table["width"][1])
    assert object_table(classes, image, basic=True).filter(regex="width|median").empty


def test_ratios_are_empty_where_the_denominator_is_zero():
    ratios = {"green": ("intensity_mean_1", "intensity_mean_2"), "again": ("green", "id")}
    table = measure([[0, 2, 3]], np.array([[[0, 0], [6, 4], [5, 0]]]), ratios=ratios)
    np.testing.assert_equal(table[list(ratios)].to_numpy(), [[1.5, 0.75], [np.nan, np.nan]])


@pytest.mark.parametrize(
    ("ratios", "said"),
    [
        ({"a": ("area", "size")}, "'size'.*Choose from: id, centroid_y.* solidity"),
        ({"a": ("unit", "area")}, "no column of numbers"),
        ({"area": ("id", "id")}, "already has"),
        ({"a": "area/id"}, "two columns"),
        (["area", "id"], "must be like"),
    ],
)
def test_a_wrong_ratio_is_refused(ratios, said):
    with pytest.raises(InputError, match=said):
        measure([[0, 1]], ratios=ratios)
