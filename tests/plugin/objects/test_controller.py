"""The table of the Segment dock's objects and of other Labels layers, without a window."""

import json
import re
from dataclasses import replace
from types import SimpleNamespace

import dask.array
import numpy as np
import pandas as pd
import pytest
from napari.layers import Layer

from napari_egsis.errors import InputError
from napari_egsis.io.formats.endings import open_source
from napari_egsis.io.source.image import Source
from napari_egsis.measuring.conditions import Exclusion, Range
from napari_egsis.plugin.contributions.reader import read_case
from napari_egsis.plugin.contributions.writers import write_ids
from napari_egsis.plugin.layers.layer_data import labels_data
from napari_egsis.plugin.layers.views.viewpoint import camera_of
from napari_egsis.plugin.objects.controller import ObjectsController
from napari_egsis.plugin.workspace.choosing import go_to
from napari_egsis.plugin.workspace.importing_objects import import_layer
from napari_egsis.project.edits.definitions import edit_class
from napari_egsis.project.edits.objects import delete, with_objects
from napari_egsis.workflows.exports.filters import histogram
from napari_egsis.workflows.exports.formats import format_for
from tests.plugin.bench import Clock
from tests.support import save

VEIL, RING, AREA = "left out by the filters", "selected object", "area (pixel²)"
LABELS = np.zeros((20, 30), np.uint16)
LABELS[:2, :3], LABELS[5:10, 10:14], LABELS[12:15, 20:24] = 4, 9, 700
IMAGE = np.arange(600.0).reshape(20, 30)
MICRONS = {"scale": (0.5, 0.5), "units": ("um", "um")}


@pytest.fixture
def clock():
    """Nothing is segmented here, so no kernel is needed."""
    return Clock()


@pytest.fixture
def table(viewer, clock):
    return ObjectsController(viewer, clock)


@pytest.fixture
def do(clock):
    def call(action, *arguments, **options):
        outcome = action(*arguments, **options)
        clock.settle()
        return outcome

    return call


def ids(table):
    return table.table["id"].iloc[table.listing.rows].tolist()


def click(table, *position, end=(0, 0)):
    event = SimpleNamespace(type="mouse_press", pos=np.zeros(2), position=position)
    next(steps := table.viewer.mouse_drag_callbacks[-1](table.viewer, event))
    event.type, event.pos = "mouse_move", np.array(end)
    next(steps, None)
    event.type = "mouse_release"
    next(steps, None)


@pytest.fixture
def with_own(table, do):
    """Adds an image to the project, with objects."""

    def add(name="image", **options):
        do(go_to, table.workspace, table.viewer.add_image(IMAGE, name=name, **options))
        do(table.workspace.change, "objects", with_objects(table.workspace.present, LABELS))

    return add


def test_a_layer_is_measured_in_its_images_units_and_follows_edits(table, viewer, do):
    assert "no objects yet" in table.status
    image = viewer.add_image(IMAGE, name="dapi", **MICRONS)
    viewer.add_image(np.zeros((5, 5)), **MICRONS)
    viewer.add_image(2 * IMAGE, name="gfp", blending="additive", **MICRONS)
    layer = do(viewer.add_labels, LABELS.copy(), name="LABELS", **MICRONS)
    assert table.listing.table["area (µm²)"].tolist() == [1.5, 5, 3]
    means = [IMAGE[n == LABELS].mean() for n in (4, 9, 700)]
    assert table.table["intensity_mean_dapi"].tolist() == means
    assert table.table["intensity_mean_gfp"].tolist() == [2 * mean for mean in means]
    assert table.status == "3 objects in the layer 'LABELS'. A pixel is 0.5 × 0.5 µm."

    table.select(1)
    do(layer.fill, (0, 0), 0)
    assert (ids(table), table.selected) == ([9, 700], 0)
    do(layer.undo)
    assert ids(table) == [4, 9, 700]
    do(setattr, image, "scale", (1, 1))
    assert table.table["area"].tolist() == [6, 20, 12]
    assert "layer of the objects has pixels of 0.5 × 0.5 µm" in table.status
    do(table.choose, "image", None)
    assert table.table["area"].tolist() == [1.5, 5, 3]
    assert not list(table.table.filter(like="intensity"))
    do(viewer.layers.remove, layer)
    assert table.table.empty
    assert RING not in viewer.layers


def test_a_result_keeps_its_objects_classes_through_saving(table, viewer, do, tmp_path):
    record = {"role": "objects", "object_classes": {"dead": [[4, 9]], "live": [[700, 700]]}}
    data, options, _ = labels_data(replace(Source.of(LABELS), record=record), "result")
    (path,) = write_ids(str(tmp_path / "again.tif"), data, options)
    do(viewer.add_layer, Layer.create(*labels_data(open_source(path), "again")))
    assert table.table["class"].tolist() == ["dead", "dead", "live"]


def test_an_image_that_does_not_fit_is_refused(table, viewer, do):
    other = viewer.add_image(IMAGE.T, name="other")
    do(viewer.add_labels, LABELS)
    assert table.choices.image is None
    do(table.choose, "image", other)
    assert table.table.empty
    assert "(30, 20)" in table.status


def test_an_axis_that_the_labels_lack_holds_channels(table, viewer, do):
    viewer.add_image(np.stack([IMAGE, IMAGE + 1]))
    do(viewer.add_labels, LABELS)
    assert (table.table["intensity_mean_2"] - table.table["intensity_mean_1"] == 1).all()


@pytest.mark.parametrize(("image", "labels"), [(IMAGE[None], LABELS), (IMAGE, LABELS[None])])
def test_a_leading_axis_of_length_one_does_not_matter(table, viewer, do, image, labels):
    viewer.add_image(image)
    do(viewer.add_labels, labels)
    assert table.table["intensity_max"].tolist() == [32, 283, 443]


def test_sorting_and_filters_delete_nothing(table, viewer, do, tmp_path):
    layer = do(viewer.add_labels, LABELS.copy())
    table.sort(AREA)
    assert ids(table) == [4, 700, 9]
    table.sort(AREA)
    do(table.set_filter, AREA, Range(high=12))
    do(table.set_filter, "touches_border", Exclusion(frozenset([True])))
    assert ids(table) == [700]
    np.testing.assert_array_equal(viewer.layers[VEIL].data > 0, np.isin(LABELS, [4, 9]))
    bars = histogram(table.listing.table[AREA], table.listing.passed)
    assert (bars.counts.sum(), bars.passing.sum()) == (3, 1)

    do(table.session.exporting.layer, tmp_path / "a.csv")
    assert pd.read_csv(tmp_path / "a.csv")["id"].tolist() == [700]
    assert "The filters left out 2." in table.status
    do(table.session.exporting.layer, tmp_path / "a.json")
    (entry,) = json.loads((tmp_path / "a.json").read_text())["annotations"]
    assert entry["bbox"] == [20, 12, 4, 3]

    do(table.clear_filters)
    assert ids(table) == [9, 700, 4]
    assert list(viewer.layers) == [layer]
    np.testing.assert_array_equal(layer.data, LABELS)


@pytest.mark.parametrize("wrap", [np.asarray, lambda a: dask.array.from_array(a, (1, 8, 8))])
def test_each_frame_has_its_own_rows(table, viewer, do, wrap):
    frames = np.stack([LABELS, LABELS * (LABELS != 4), LABELS])
    frames[2, 5:9] = 0
    do(viewer.add_labels, wrap(frames), scale=(30, 0.5, 0.5), units=("s", "um", "um"))
    own = table.table[table.table["id"] == 9]
    assert own[["frame", "time_seconds", "area"]].values.tolist() == [
        [0, 0, 5],
        [1, 30, 5],
        [2, 60, 1],
    ]
    do(table.set_filter, "area (µm²)", Range(1.2))
    veiled = np.argwhere(np.asarray(viewer.layers[VEIL].data)).tolist()
    assert veiled == [[2, 9, x] for x in range(10, 14)]

    do(table.go_to, own.index[1])
    assert viewer.dims.point[0] == 30
    assert camera_of(viewer).center[1:] == (3.5, 5.75)
    ring = viewer.layers[RING]
    assert [ring.get_value((30, 2.5, x), world=True) for x in (4.5, 5, 6.5, 7)] == [1, 0, 0, 1]
    click(table, 60, 6.5, 11)
    assert table.table.loc[table.selected, ["frame", "id"]].tolist() == [2, 700]
    click(table, 0, 0, 0, end=(20, 0))
    assert table.table.loc[table.selected, "id"] == 700
    click(table, 60, 4.5, 5)
    assert "the filters leave it out" in table.status
    click(table, 30, 0, 0)
    assert table.selected is None


def test_a_stack_is_what_the_user_says(table, viewer, do):
    do(viewer.add_labels, np.stack([LABELS] * 5))
    assert table.table["volume"].tolist() == [30, 100, 60]
    for stack, column in (("planes", "plane"), ("frames", "frame")):
        do(table.choose, "stack", stack)
        assert table.table.groupby(column)["area"].sum().tolist() == [38] * 5


def test_a_pyramid_is_measured_at_full_resolution(table, viewer, do):
    do(viewer.add_labels, [LABELS, LABELS[::2, ::2]], multiscale=True)
    do(table.set_filter, AREA, Range(20, 20))
    assert ids(table) == [9]
    coarse = viewer.layers[VEIL].data[1]
    np.testing.assert_array_equal(coarse > 0, np.isin(LABELS[::2, ::2], [4, 700]))


def test_the_segment_docks_objects_follow_proofreading_and_undo(with_own, table, do):
    with_own()
    assert table.table[["id", "class"]].values.tolist() == [[n, "object"] for n in (4, 9, 700)]
    do(table.set_filter, AREA, Range(10))
    workspace = table.workspace
    assert table.viewer.layers.index(VEIL) < table.viewer.layers.index("image seeds")
    do(workspace.change, "deleting", delete(workspace.present, [9]))
    assert ids(table) == [700]
    do(workspace.undo)
    assert ids(table) == [9, 700]
    do(workspace.edit, edit_class, replace(workspace.project.classes[1], name="nucleus"))
    assert set(table.table["class"]) == {"nucleus"}
    do(table.close)
    assert VEIL not in table.viewer.layers
    np.testing.assert_array_equal(workspace.present.objects.labels.read(), LABELS)


def test_a_region_counts_from_the_images_corner(viewer, table, do, tmp_path):
    do(go_to, table.workspace, viewer.add_image(np.stack([IMAGE] * 3), axis_labels=("t", "y", "x")))
    workspace = table.workspace
    grid = replace(workspace.present.grid, window=((2, 3), (4, 20), (8, 30)))
    region = with_objects(workspace.blank(workspace.axes, grid), LABELS[None, 4:, 8:])
    do(workspace.add, region)
    first = table.table.iloc[0]
    assert first[["frame", "id", "centroid_x", "bbox_start_y"]].tolist() == [2, 9, 11.5, 5]
    assert first["intensity_mean"] == IMAGE[LABELS == 9].mean()
    assert "in this part of the image" in table.status
    do(table.go_to, 0)
    assert (table.viewer.dims.point[0], *camera_of(table.viewer).center[1:]) == (2, 7, 11.5)
    do(table.session.exporting.image, tmp_path / "a.geojson")
    geometry = json.loads((tmp_path / "a.geojson").read_text())["features"][0]["geometry"]
    assert (geometry["plane"]["t"], min(geometry["coordinates"][0])) == (2, [10, 5])


def test_one_table_has_all_images_in_one_unit(with_own, table, do, tmp_path):
    with_own("=1+1", **MICRONS)
    with_own("b", scale=(1000, 1000), units=("nm", "nm"))
    do(table.set_filter, "pixels", Range(10))
    do(table.session.exporting.project, path := tmp_path / "all.csv")
    rows = pd.read_csv(path)
    assert rows["image"].tolist() == ["'=1+1", "'=1+1", "b", "b"]
    assert rows["area"].tolist() == pytest.approx([5, 3, 20, 12])

    do(table.set_filter, "area (nm²)", Range(15e6))
    do(table.session.exporting.project, path)
    assert pd.read_csv(path)["area"].tolist() == pytest.approx([20e6])

    before = path.read_bytes()
    with_own("plain")
    assert "no column for the filter area (nm²)" in table.status
    do(table.session.exporting.project, path)
    assert "'plain' has no column" in table.workspace.problems.text
    assert path.read_bytes() == before


def test_each_image_has_its_own_channels(with_own, table, viewer, clock, do, tmp_path):
    def saved(dock):
        do(dock.session.exporting.project, tmp_path / "all.csv")
        means = pd.read_csv(tmp_path / "all.csv").groupby("image").mean(numeric_only=True)
        assert list(means.filter(regex="^intensity_mean")) == [
            "intensity_mean",
            "intensity_mean_gfp",
        ]
        return (means["intensity_mean_gfp"] / means["intensity_mean"]).fillna(0).round(3).tolist()

    table.set_in_sight(False)
    for factor in (2, 3):
        with_own(f"dapi{factor}")
        do(viewer.add_image, factor * IMAGE, name="gfp", blending="additive")
    assert saved(table) == [2, 3]
    do(table.choose, "channels", [])
    assert saved(table) == [2, 0]
    assert "'dapi3': Some of its cells in the table are empty" in table.status
    later = ObjectsController(viewer, clock)
    assert saved(later) == [2, 3]
    later.close()
    viewer.layers.move(1, len(viewer.layers))  # Now either channel may be either image's.
    assert ObjectsController(viewer, clock).choices.channels == []


def test_a_cancelled_export_writes_nothing(table, viewer, do, tmp_path):
    do(viewer.add_labels, LABELS)
    table.session.exporting.layer(tmp_path / "a.csv")
    with pytest.raises(InputError, match="being written"):
        table.session.exporting.layer(tmp_path / "b.csv")
    do(table.cancel)
    assert not list(tmp_path.glob("*.csv"))


def test_nothing_is_measured_out_of_sight(table, viewer, clock, do):
    layer = do(viewer.add_labels, LABELS.copy())
    table.set_in_sight(False)
    layer.mode = "paint"
    layer.fill((0, 0), 0)
    assert clock.settle() == 0
    do(table.set_in_sight, True)
    assert (ids(table), layer.mode) == ([9, 700], "pan_zoom")


def test_one_table_mixes_no_pixels_with_micrometres(with_own, table, do, tmp_path):
    def saved():
        do(table.session.exporting.project, tmp_path / "all.csv")
        return pd.read_csv(tmp_path / "all.csv").groupby(["image", "unit"])["area"].sum().to_dict()

    with_own("plain")
    with_own("sized", **MICRONS)
    assert saved() == {("sized", "micrometer"): 9.5}
    assert "plain: It has no pixel size with a unit" in table.workspace.problems.text
    with_own("scaled", scale=(3, 3))
    assert saved() == {(name, "pixel"): 38 for name in ("plain", "sized", "scaled")}


@pytest.mark.parametrize("stack", ["volume", "each plane"])
def test_overlapping_regions_count_each_object_once(viewer, table, do, tmp_path, stack):
    image, labels = np.stack([IMAGE] * 5), np.stack([LABELS] * 5)
    do(go_to, table.workspace, viewer.add_image([image, image[:, ::2, ::2]], name="a"))
    workspace = table.workspace
    for level, window in ((0, ((0, 5), (0, 20), (0, 22))), (1, ((0, 5), (2, 10), (5, 15)))):
        grid = replace(workspace.axes.whole(level), window=window)
        objects = labels[:, :: level + 1, :: level + 1][grid.slices]
        blank = replace(workspace.blank(workspace.axes, grid), stack=stack)
        do(workspace.add, with_objects(blank, objects))
    do(table.session.exporting.project, tmp_path / "all.csv")
    rows = pd.read_csv(tmp_path / "all.csv")
    found = rows.groupby("image")["id"].agg(lambda own: sorted(set(own))).to_dict()
    assert (found, set(rows["unit"])) == ({"a": [4, 9], "a (2)": [700]}, {"pixel"})
    assert len(rows) == (3 if stack == "volume" else 15)
    assert "count once" in table.status


def test_a_file_that_is_open_twice_counts_once(viewer, table, do, tmp_path):
    for name, image in (("a", IMAGE), ("a", IMAGE), ("copy", IMAGE), ("b", IMAGE + 1)):
        do(viewer.add_layer, Layer.create(*read_case(save(tmp_path / f"{name}.tif", image))[0]))
        do(table.workspace.change, "objects", with_objects(table.workspace.present, LABELS))
    do(table.session.exporting.project, tmp_path / "all.csv")
    assert pd.read_csv(tmp_path / "all.csv")["image"].tolist() == list("aaabbb")
    assert re.search("some are left out of: .*'copy'", table.status)


def test_class_labels_are_neither_measured_nor_imported(viewer, table, do):
    do(go_to, table.workspace, viewer.add_image(IMAGE))
    layer = do(viewer.add_labels, 1 + (LABELS > 0), name="classes")
    assert (table.table.empty, "The ids in 'classes' are classes" in table.status) == (True, True)
    with pytest.raises(InputError, match="are classes"):
        import_layer(table.workspace, layer, 2)
    do(viewer.add_labels, layer.data, metadata={"egsis": {"role": "objects"}})
    assert ids(table) == [1, 2]


@pytest.mark.parametrize("wrap", [np.asarray, lambda a: dask.array.from_array(a, (1, 8, 8))])
def test_any_layer_is_exported_as_masks_that_follow_the_filters(table, viewer, do, tmp_path, wrap):
    notes = {"egsis": {"role": "objects", "object_classes": {"dead": [[9, 9]]}}}
    do(viewer.add_labels, wrap(np.stack([LABELS] * 2)), metadata=notes, scale=(2, 1, 1))
    do(table.set_filter, "pixels", Range(20))
    classes = np.select([LABELS == 9, LABELS == 700], [1, 2])
    for mask, expected in (("instances", LABELS * (LABELS > 4)), ("classes", classes)):
        do(table.session.exporting.layer, path := tmp_path / "a.tif", format_for(path, mask))
        written = open_source(path)
        assert (written.read() == expected).all()
        assert written.geometry.spacing == (2, 1, 1)
    assert pd.read_csv(tmp_path / "a_classes.csv")["class"].tolist()[1:] == ["dead", "object"]
