"""`measure`, against scikit-image and against shapes whose measures are known."""

import dask.array
import numpy as np
import pandas as pd
import pytest
from scipy import ndimage
from skimage.measure import regionprops

from napari_egsis.errors import InputError
from napari_egsis.io.source.geometry import Axis, Geometry
from napari_egsis.io.source.image import Source
from napari_egsis.measuring import tiles
from napari_egsis.measuring.arrays import measure
from napari_egsis.measuring.columns import unit_of
from napari_egsis.measuring.table import object_table


def blobs(shape):
    """Some touch each other, and some the border."""
    random = np.random.default_rng(0)
    field = ndimage.gaussian_filter(random.normal(size=shape), 2)
    objects = ndimage.label(field > 0.6 * field.std())[0] * 2
    objects[..., shape[-1] // 2 :] += objects[..., shape[-1] // 2 :] > 0
    return objects, random.integers(0, 4000, shape).astype(np.uint16)


@pytest.mark.parametrize(
    ("shape", "spacing"),
    [((60, 70), (1, 1)), ((60, 70), (0.3, 0.8)), ((14, 30, 34), (2, 0.5, 0.7))],
)
def test_it_agrees_with_regionprops(shape, spacing):
    objects, image = blobs(shape)
    table = measure(objects, image, spacing=spacing)
    regions = regionprops(objects, image, spacing=spacing)
    assert table["id"].tolist() == [region.label for region in regions]
    same = {
        "area" if len(shape) == 2 else "volume": "area",
        "equivalent_diameter": "equivalent_diameter_area",
        "pixels": "num_pixels",
    }
    names = ["axis_major_length", *(f"intensity_{n}" for n in ("mean", "std", "min", "max"))]
    names += ["axis_minor_length", "eccentricity"] * (len(shape) == 2)
    same |= dict(zip(names, names, strict=True))
    same |= {"perimeter": "perimeter_crofton"} if spacing == (1, 1) else {}
    for ours, theirs in same.items():
        np.testing.assert_allclose(
            table[ours], [r[theirs] for r in regions], 1e-6, 1e-6, True, ours
        )
    np.testing.assert_allclose(table.filter(like="centroid"), [r.centroid for r in regions])
    boxes = np.hstack([table.filter(like="bbox_start"), table.filter(like="bbox_stop")])
    assert boxes.tolist() == [list(region.bbox) for region in regions]
    assert table["intensity_total"].tolist() == [image[objects == i].sum() for i in table["id"]]
    rim = set(objects[~np.pad(np.ones(np.subtract(shape, 2), bool), 1)])
    assert table["touches_border"].tolist() == [i in rim for i in table["id"]]


@pytest.mark.parametrize("spacing", [(1, 1), (0.5, 2), (1, 1, 1), (3, 0.7, 0.7)])
def test_a_ball_has_its_known_outline_at_any_spacing(spacing):
    grids = np.ix_(*(np.arange(-24.3, 24, step) for step in spacing))
    (row,) = measure(sum(g**2 for g in grids) < 20**2, spacing=spacing).to_dict("records")
    if len(spacing) == 2:
        assert row["perimeter"] == pytest.approx(2 * np.pi * 20, rel=0.02)
    else:
        assert row["surface"] == pytest.approx(4 * np.pi * 20**2, rel=0.02)
    assert 0.97 < row.get("circularity", row.get("sphericity")) <= 1
    assert row["axis_minor_length"] == pytest.approx(40, rel=0.02)


@pytest.mark.parametrize("shape", [(60, 70), (14, 30, 34)])
def test_tiles_and_lazy_arrays_give_the_same_table(shape, monkeypatch):
    objects, image = blobs(shape)
    image = image + 1e9  # Sums of squares would lose the deviation.
    whole = measure(objects, image)
    np.testing.assert_allclose(whole["intensity_std"], measure(*blobs(shape))["intensity_std"])
    monkeypatch.setattr(tiles, "_PLANE_TILE", (1, 17, 23))
    monkeypatch.setattr(tiles, "_VOLUME_TILE", (5, 16, 20))
    tiled = measure(dask.array.from_array(objects, 25), dask.array.from_array(image, 19))
    pd.testing.assert_frame_equal(tiled, whole, atol=1e-6)


def test_ids_may_be_sparse_and_huge():
    objects = np.zeros((4, 6), np.uint64)
    objects[0, 0], objects[2, 2:4], objects[3, 5] = 2**64 - 1, 2**63 + 1, 5
    table = measure(objects, classes={5: "small", 2**63 + 1: "wide"})
    assert table["id"].tolist() == [5, 2**63 + 1, 2**64 - 1]
    assert table["area"].tolist() == [1, 2, 1]
    assert table["class"].tolist() == ["small", "wide", ""]


def test_pixels_that_are_not_finite_are_left_out_of_the_intensity_only():
    table = measure([[1, 1, 1, 2, 3]], np.array([[2, np.nan, 4, np.inf, 7]], ">f4"))
    assert table["area"].tolist() == [3, 1, 1]
    np.testing.assert_equal(table["intensity_mean"].to_numpy(), [3, np.nan, 7])


@pytest.mark.parametrize("shape", [(60, 70), (14, 30, 34)])
def test_no_objects_give_the_columns_and_no_rows(shape):
    objects, image = blobs(shape)
    empty, full = (measure(ids, image, name="a", classes={}) for ids in (0 * objects, objects))
    assert empty.empty
    assert empty.dtypes.equals(full.dtypes)


def test_units_are_converted_to_that_of_x():
    cube = np.ones((2, 2, 2), int)
    table = measure(cube, spacing=(2, 500, 500), units=("µm", "nm", "nm"))
    assert (table["unit"][0], table["volume"][0]) == ("nanometer", 8 * 2000 * 500 * 500)
    assert measure(cube)["unit"][0] == "pixel"
    assert measure(cube, spacing=(2, 1, 1))["unit"][0] == "unknown"
    assert [unit_of(c, "micrometer") for c in ("area", "perimeter", "id")] == ["µm²", "µm", ""]


def test_frames_and_independent_planes_have_rows_of_their_own():
    stack = np.zeros((3, 5, 5), int)
    stack[0, 1:3, 1:3] = stack[2, 1:4, 1:4] = 4
    timed = measure(stack, stack, spacing=(2, 0.5, 0.5), units=("min", "um", "um"))
    assert timed[["frame", "time_seconds", "area"]].to_numpy().tolist() == [
        [0, 0, 1],
        [2, 240, 2.25],
    ]
    assert not timed["touches_border"].any()
    assert measure(stack, axes="TYX", spacing=(0.5, 0.5))["area"].tolist() == [1, 2.25]
    assert measure(stack, by_plane=True)[["plane", "area"]].to_numpy().tolist() == [[0, 4], [2, 9]]
    assert measure([stack, stack])[["frame", "volume"]].to_numpy().tolist() == [[0, 13], [1, 13]]


def test_channels_go_by_name_or_number_on_any_axis():
    objects, image = np.ones((3, 4), int), np.ones((2, 3, 4)) * [[[5]], [[8]]]
    named = measure(objects, image, channel_axis=0, channel_names=["DAPI", "GFP"])
    assert (named["intensity_mean_DAPI"][0], named["intensity_total_GFP"][0]) == (5, 96)
    assert measure(objects, np.moveaxis(image, 0, -1))["intensity_max_2"][0] == 8


def test_a_source_gives_its_origin_and_may_be_in_any_order():
    objects = np.zeros((4, 6), int)
    objects[1, 4] = 1
    axes = (Axis("X", 2, "nanometer", 1000), Axis("Z"), Axis("Y", 3, "micrometer", 10))
    image = Source((9 * objects.T[:, None],), Geometry(axes))
    (row,) = object_table(objects[None], image, unit="micrometer").to_dict("records")
    assert (row["centroid_y"], row["centroid_x"]) == pytest.approx((13, 1.008))
    assert (row["area"], row["intensity_mean"]) == pytest.approx((0.006, 9))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"objects": -np.ones((3, 4))}, "whole numbers from 0 up"),
        ({"objects": np.ones(3)}, "cannot be measured"),
        ({"image": np.ones((4, 3))}, "swapped"),
        ({"image": np.ones((2, 3, 4))}, "channel axis to 0"),
        ({"image": np.ones((3, 4), complex)}, "real numbers"),
        ({"image": np.ones((3, 4, 2)), "channel_names": ["a", "a"]}, "2 different names"),
        ({"image": np.ones((3, 4, 2)), "channel_axis": 3}, "not an axis"),
        ({"spacing": (1, 0)}, "2 positive numbers"),
        ({"units": "parsnip"}, "no known unit"),
        ({"units": "s"}, "do not fit the axes"),
        ({"units": ("um", "pixel")}, "do not fit the axes"),
        ({"units": ("um",) * 3}, "one for each axis"),
        ({"axes": "ZYX"}, "must be YX"),
    ],
)
def test_what_does_not_fit_is_refused(arguments, said):
    with pytest.raises(InputError, match=said):
        measure(**{"objects": np.ones((3, 4), int)} | arguments)
