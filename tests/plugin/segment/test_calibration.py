"""The window and the command agree on a file, and labels reopen over their image."""

import nibabel
import numpy as np
import pytest
import tifffile
import zarr
from napari.components import ViewerModel
from napari.layers import Layer
from napari.layers.utils.stack_utils import stack_to_images

import napari_egsis as egsis
from napari_egsis.io.cases import Case, load_inputs
from napari_egsis.io.formats.endings import open_source
from napari_egsis.plugin.contributions.reader import read_case
from napari_egsis.plugin.layers.notes import role
from napari_egsis.plugin.segment import advice
from napari_egsis.plugin.workspace.importing import import_seeds
from napari_egsis.workflows.datasets.recipe import Recipe
from tests.support import ball_scene, iou, write_labels, write_ome_zarr, write_two_channel_volume

BALL = ball_scene()
MIXED = {"scale": (2, 500, 500), "units": ("um", "nm", "nm")}


def open_case(viewer, path):
    viewer.layers.extend([Layer.create(*data) for data in read_case(path)])


def result_in(viewer):
    return next(layer for layer in viewer.layers if role(layer) == "result")


def corners(layer):
    """Of the first and the last pixel, in metres."""
    ends = [layer.data_to_world(place) for place in ([0] * layer.ndim, layer.level_shapes[0] - 1)]
    return np.array(ends)[:, -3:] * [(1 * unit).m_as("m") for unit in layer.units[-3:]]


def by_command(image, seeds):
    return Recipe().apply(load_inputs(Case("a", image, seeds)))


@pytest.fixture
def paint(bench, viewer, clock):
    """Opens a file with napari's reader or ours, and paints in new seeds."""

    def begin(path, strokes, reader="ours", **choices):
        viewer.open(path, plugin="napari") if reader == "napari" else open_case(viewer, path)
        clock.settle()
        bench.choose(**choices)
        seeds = bench.seeds
        seeds.data = strokes.reshape(seeds.data.shape)
        clock.settle()
        return seeds

    return begin


@pytest.mark.parametrize("reader", ["ours", "napari"])
@pytest.mark.parametrize("ending", [".tif", ".ome.tif", ".ome.zarr", ".nii.gz"])
def test_a_two_channel_volume_with_mixed_units(bench, viewer, paint, tmp_path, reader, ending):
    image, strokes, expected = write_two_channel_volume(tmp_path / "a.ome.tif")
    seeds = paint(image, strokes, reader)
    np.testing.assert_array_equal(result_in(viewer).data.squeeze(), expected)
    assert "Pixel size 2000 × 500 × 500 nm" in advice.about(bench.workspace.axes)
    seeds.save(str(tmp_path / f"seeds{ending}"), "napari-egsis")
    np.testing.assert_array_equal(by_command(image, tmp_path / f"seeds{ending}"), expected)
    result_in(viewer).save(str(tmp_path / f"labels{ending}"), "napari-egsis")
    again = ViewerModel()
    for path in (image, tmp_path / f"labels{ending}"):
        open_case(again, path)
    np.testing.assert_array_equal(result_in(again).data, expected)
    for layer in again.layers:
        np.testing.assert_allclose(corners(layer), [[0, 0, 0], [22e-6, 19.5e-6, 21.5e-6]], 1e-6)


def test_mixed_units_on_a_layer_give_its_spacing(bench, viewer):
    noise = np.random.default_rng(0).random(BALL.seeds.shape)
    bench.start(noise, BALL.seeds, **MIXED)
    expected = egsis.segment(noise, BALL.seeds, spacing=(4, 1, 1))
    np.testing.assert_array_equal(result_in(viewer).data, expected)
    np.testing.assert_allclose(corners(result_in(viewer)), corners(viewer.layers["image"]))


def test_the_slider_and_points_beside_a_layer_in_other_units(bench, viewer, clock):
    choices = {"stack": "present plane"}
    bench.start(BALL.image, None, choices, scale=(2, 0.5, 0.5), units="um")
    points = viewer.add_points([[6000, 10_000, 9000]], size=1000, units="nm")
    bench.do(import_seeds, bench.workspace, points)
    viewer.dims.set_point(0, 6000)
    bench.seeds.data_setitem(tuple(np.array([[3], [2], [2]])), 1)
    clock.settle()
    labels = result_in(viewer).data
    assert np.flatnonzero(labels.any(axis=(1, 2))).tolist() == [3]
    assert labels[3, 20, 18] == 2
    assert bench.seeds.world_to_data(viewer.dims.point)[0] == pytest.approx(3)


def test_a_scale_that_is_set_after_painting(bench, viewer, clock, tmp_path):
    seeds = bench.start(BALL.image, BALL.seeds)
    viewer.layers["image"].scale, viewer.layers["image"].units = MIXED.values()
    clock.settle()
    for layer in (seeds, result_in(viewer)):
        np.testing.assert_allclose(corners(layer), corners(viewer.layers["image"]))
    result_in(viewer).save(str(tmp_path / "a.ome.tif"), "napari-egsis")
    assert open_source(tmp_path / "a.ome.tif").geometry.pixel_size() == "2000 × 500 × 500 nm"


@pytest.mark.parametrize("where", [0, 1])
def test_an_axis_of_length_one_beside_a_volume(bench, viewer, where):
    bench.start(np.expand_dims(BALL.image, where), np.expand_dims(BALL.seeds, where))
    np.testing.assert_array_equal(result_in(viewer).data.squeeze(), egsis.segment(*BALL[:2]))


@pytest.mark.parametrize("reader", ["ours", "napari"])
@pytest.mark.parametrize("axes", ["TYX", "TZYX"])
def test_a_time_series_is_no_volume(viewer, paint, scene, tmp_path, reader, axes):
    image, strokes = BALL[:2] if "Z" in axes else (scene.image[..., 0], scene.seeds)
    frames = np.array([np.roll(image, n, axis=-2) for n in range(5)])
    tifffile.imwrite(path := tmp_path / "a.tif", frames, imagej=True, metadata={"axes": axes})
    seeds = paint(path, np.array([strokes, *[0 * strokes] * 4]), reader)
    expected = [egsis.segment(frame, strokes) for frame in frames]
    np.testing.assert_array_equal(result_in(viewer).data, expected)
    seeds.save(str(tmp_path / "seeds.tif"), "napari-egsis")
    np.testing.assert_array_equal(by_command(path, tmp_path / "seeds.tif"), expected)


@pytest.mark.parametrize(
    ("shape", "choices"),
    [
        ((6, 40, 44), {"stack": "each plane"}),
        ((6, 40, 44), {"channel_axis": 0}),
        ((5, 6, 40, 44), {"channel_axis": 1}),
        ((6, 6, 40, 44), {"channel_axis": 0}),
        ((6, 6, 40, 44), {"channel_axis": 1}),
    ],
)
def test_the_command_reads_seeds_as_the_dock_did(viewer, paint, tmp_path, shape, choices):
    tifffile.imwrite(path := tmp_path / "a.tif", np.random.default_rng(0).random(shape))
    space = [n for axis, n in enumerate(shape) if axis != choices.get("channel_axis")]
    strokes = np.zeros(space, np.uint8)
    strokes.reshape(-1, 40, 44)[0] = BALL.seeds[12]
    paint(path, strokes, "napari", **choices).save(str(tmp_path / "seeds.tif"), "napari-egsis")
    found = by_command(path, tmp_path / "seeds.tif")
    np.testing.assert_array_equal(found, result_in(viewer).data.squeeze())


def test_seeds_for_a_region_of_a_coarser_level(bench, viewer, clock, scene, tmp_path):
    pixels = np.pad(scene.image[..., 0], [(20, 0), (30, 10)]).repeat(2, 0).repeat(2, 1)
    open_case(viewer, (image := write_ome_zarr(tmp_path / "a.zarr", pixels, "yx")) / "zarr.json")
    clock.settle()
    bench.do(setattr, bench.tools, "level", 1)
    bench.do(bench.tools.choose_region, "drawn box")
    viewer.layers["EGSIS region"].add_rectangles([np.array([(20, 30), (79, 109)]) * 2 + 0.5])
    bench.do(bench.tools.new_seeds)
    bench.seeds.data = scene.seeds
    clock.settle()
    bench.seeds.save(str(tmp_path / "seeds.tif"), "napari-egsis")
    inputs = load_inputs(Case("a", image, tmp_path / "seeds.tif"))
    np.testing.assert_array_equal(Recipe().apply(inputs), result_in(viewer).data)
    assert iou(result_in(viewer).data, scene.truth) > 0.95
    origin = [axis.origin for axis in inputs.source.geometry.axes]
    assert origin == pytest.approx(result_in(viewer).data_to_world((0, 0)))
    del viewer.layers[1:]
    clock.settle()
    open_case(viewer, tmp_path / "seeds.tif")
    clock.settle()
    np.testing.assert_array_equal(result_in(viewer).data, Recipe().apply(inputs))


def test_a_fourth_channel_that_napari_takes_for_alpha(viewer, paint, scene, tmp_path):
    noise = np.random.default_rng(0).integers(30, 50, (60, 80, 3), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", np.dstack([noise, scene.image[..., 0]]), photometric="rgb")
    paint(tmp_path / "a.tif", scene.seeds, "napari")
    assert iou(result_in(viewer).data, scene.truth) > 0.95


@pytest.mark.parametrize("angles", [(0, 0, 0), (0.5, 0, 0), (0.3, -0.2, 1.0)])
def test_a_scans_affine_reaches_its_labels(bench, viewer, clock, paint, tmp_path, angles):
    turn = nibabel.eulerangles.euler2mat(*angles) * [-0.5, 0.5, 2]
    scan = nibabel.Nifti1Image(BALL.image.T, nibabel.affines.from_matvec(turn, [10, -20, 30]))
    scan.header.set_xyzt_units("mm")
    nibabel.save(scan, tmp_path / "a.nii.gz")
    paint(tmp_path / "a.nii.gz", BALL.seeds)
    bench.save(tmp_path / "a.egsis")
    viewer.layers.clear()
    open_case(viewer, tmp_path / "a.egsis")
    clock.settle()
    result_in(viewer).save(str(tmp_path / "b.nii.gz"))
    saved = nibabel.load(tmp_path / "b.nii.gz")
    np.testing.assert_allclose(saved.affine, scan.affine, atol=1e-5)
    np.testing.assert_array_equal(saved.get_fdata().T, egsis.segment(*BALL[:2], spacing=(4, 1, 1)))
    open_case(viewer, tmp_path / "b.nii.gz")
    np.testing.assert_allclose(corners(viewer.layers[-1]), corners(viewer.layers[0]), atol=1e-8)


def test_a_field_of_a_plate_is_asked_for_and_brings_its_labels(user, monkeypatch, tmp_path):
    from napari_egsis.plugin.widgets import dialogs

    zarr.open_group(plate := tmp_path / "plate.zarr")
    for field in "01":
        write_ome_zarr(plate / field, BALL.image, "zyx")
    write_labels(plate / "1" / "labels" / "ball", BALL.truth)
    monkeypatch.setattr(dialogs.QFileDialog, "getExistingDirectory", lambda *_: str(plate))
    monkeypatch.setattr(dialogs.QInputDialog, "getItem", lambda *given: (given[3][1], True))
    dialogs.open_zarr(user.viewer)
    assert [layer.name for layer in user.viewer.layers] == ["plate 1", "ball"]
    np.testing.assert_array_equal(user.viewer.layers["ball"].data, BALL.truth)


def test_with_the_mouse_from_file_to_file(user, answer, tmp_path):
    image, *_ = write_two_channel_volume(tmp_path / "a.ome.tif")
    dock = user.open_dock("Segment")
    answer(image)
    user.press(dock.images.open)
    user.viewer.add_points(ndim=3, units="angstrom")
    user.press(dock.segment.painting.tools["brush"])
    user.viewer.reset_view()
    user.viewer.dims.set_point(1, 6 * 20_000)
    user.drag((20 * 5000, 14 * 5000), (20 * 5000, 21 * 5000))
    user.key("Q")
    user.drag((4 * 5000, 39 * 5000), (36 * 5000, 39 * 5000))
    seeds = user.viewer.layers["a seeds"].data
    assert (seeds[6, 20, 17], seeds[6, 20, 39], seeds.any(axis=(1, 2)).sum()) == (2, 1, 1)
    expected = egsis.segment(tifffile.imread(image), seeds, channel_axis=1, spacing=(4, 1, 1))
    np.testing.assert_array_equal(result_in(user.viewer).data, expected)


@pytest.mark.parametrize(("reader", "axis"), [("ours", 0), ("napari", 1)])
def test_a_channel_that_was_split_off(bench, viewer, paint, tmp_path, reader, axis):
    image, strokes, _ = write_two_channel_volume(tmp_path / "a.ome.tif")
    paint(image, strokes, reader)
    viewer.layers.extend(stack_to_images(bench.workspace.axes.layer, axis))
    bench.go_to(viewer.layers[-1].name)
    assert advice.about(bench.workspace.axes) == "Axes ZYX. Pixel size 2000 × 500 × 500 nm."


def test_a_volume_after_a_time_series_is_a_volume(bench, viewer, clock):
    bench.start(BALL.image, BALL.seeds, axis_labels=("t", "y", "x"))
    viewer.layers.clear()
    clock.settle()
    bench.start(BALL.image, BALL.seeds)
    np.testing.assert_array_equal(result_in(viewer).data, egsis.segment(*BALL[:2]))


@pytest.mark.parametrize("first", ["t", "z"])
def test_rolling_the_view_leaves_no_trace_and_joins_no_frames(bench, viewer, clock, first):
    bench.start(BALL.image, BALL.seeds, {"stack": "each plane"}, axis_labels=(first, "y", "x"))
    before = result_in(viewer).data.copy()
    for order in ((1, 0, 2), (0, 1, 2)):
        viewer.dims.order = order
        clock.settle()
        np.testing.assert_array_equal(result_in(viewer).data, before)
    viewer.dims.order = (1, 0, 2)
    bench.do(bench.controller.segment)  # Only this takes the planes on screen.
    assert np.array_equal(result_in(viewer).data, before) == (first == "t")
    bench.do(bench.controller.undo)
    assert np.array_equal(result_in(viewer).data, before) == (first == "z")


def test_the_command_follows_what_was_chosen_in_the_dock(bench, viewer, clock, paint, tmp_path):
    noise = np.random.default_rng(0).random(BALL.seeds.shape, np.float32)
    for axes in ("ZYX", "TYX"):
        viewer.layers.clear()
        tifffile.imwrite(path := tmp_path / "a.tif", noise, imagej=True, metadata={"axes": axes})
        seeds = paint(path, BALL.seeds, stack="volume")
        viewer.layers[0].scale = (6 if axes == "ZYX" else 1, 1, 1)
        clock.settle()
        seeds.save(str(tmp_path / "seeds.tif"), "napari-egsis")
        np.testing.assert_array_equal(
            by_command(path, tmp_path / "seeds.tif"), result_in(viewer).data
        )
    bench.do(import_seeds, bench.workspace, viewer.add_points([[12, 5, 5]]))
    seeds.save(str(tmp_path / "seeds.tif"), "napari-egsis")
    assert "also used points" in load_inputs(Case("a", path, tmp_path / "seeds.tif")).assumptions[0]


def test_the_first_of_several_series_from_naparis_reader(bench, paint, tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        for _ in range(2):
            sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
            tiff.write(BALL.image[:5], metadata={"axes": "TYX", **sizes})
    paint(tmp_path / "a.ome.tif", BALL.seeds[:5], "napari")
    assert advice.about(bench.workspace.axes) == "Axes TYX. Pixel size 0.5 × 0.5 µm."
