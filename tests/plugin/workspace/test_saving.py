import json
import zipfile
from dataclasses import replace

import dask.array
import numpy as np
import pytest
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st

import napari_egsis as egsis
from napari_egsis.plugin.layers.transforms import transform_of
from napari_egsis.project.classes import Class
from tests.plugin.bench import LEFT, RIGHT, Bench, two_discs
from tests.support import ball_scene, iou, link, save, write_ome_zarr, write_two_channel_volume


def assert_same_work(bench, again):
    assert again.screen() == bench.screen()
    for name in bench.screen():
        for key, value in transform_of(again.viewer.layers[name]).items():
            wanted = transform_of(bench.viewer.layers[name])[key]
            assert np.ravel(value) == pytest.approx(np.ravel(wanted))
    ours, theirs = bench.workspace.present, again.workspace.present
    assert replace(theirs, images=ours.images) == ours
    assert (theirs.objects, again.class_names()) == (ours.objects, bench.class_names())
    assert again.workspace.project.definitions == bench.workspace.project.definitions
    assert bench.workspace.project.unsaved == again.workspace.project.unsaved is False


def stored_images(path):
    return [name for name in zipfile.ZipFile(path).namelist() if name.startswith("image")]


def test_whole_work_reopens_and_goes_on(bench, scene, tmp_path):
    seeds = bench.start(scene.image, scene.seeds, scale=(2, 2), rotate=20, units="um")
    bench.do(bench.controller.keep)
    bench.do(bench.tools.use, "points")
    bench.do(bench.points.add, [10, 70])
    bench.do(bench.tools.use, "box")
    bench.do(bench.shapes.add_rectangles, [[(2.1, 55), (30, 78)]])
    bench.do(seeds.paint, (25, 60), 1)
    bench.paint(bench.result, (58, 1), 2)
    assert bench.workspace.project.unsaved
    again = Bench.opening(bench.save(tmp_path / "a.egsis"))
    assert_same_work(bench, again)
    assert again.tools.tool == "box"
    again.do(again.seeds.paint, (50, 70), 3)
    assert again.result.data[[50, 58], [70, 1]].tolist() == [3, 2]


@settings(max_examples=8)
@given(
    shape=st.sampled_from([(9, 12), (1, 9, 12), (3, 9, 12), (9, 12, 3), (2, 3, 9, 12)]),
    dtype=st.sampled_from(["?", "u1", "i8", "f4"]),
    label=st.sampled_from([2, 255, 70000]),
    name=st.text(min_size=1),
    scale=st.floats(0.01, 100),
    chosen=st.builds(egsis.Settings, superpixels=st.integers(1, 99), sigma=st.floats(0, 3)),
)
def test_any_work_round_trips(clock, tmp_path, shape, dtype, label, name, scale, chosen):
    bench, rgb = Bench(), shape[-1] == 3
    pixels = np.random.default_rng(0).integers(0, 3, shape).astype(dtype)
    bench.start(
        pixels, None, {"settings": chosen}, name=name, rgb=rgb, scale=[scale] * (len(shape) - rgb)
    )
    bench.do(bench.tools.choose_class, label)
    bench.do(bench.tools.edit_class, Class(label, name, "#123456"))
    bench.seeds.data[..., 0, :2] = 1, label  # With no event.
    bench.do(bench.controller.segment)
    assert_same_work(bench, Bench.opening(bench.save(tmp_path / "a.egsis")))


@pytest.mark.parametrize("between", ["new seeds", "deleting the seeds"])
def test_earlier_objects_are_saved_too(viewer, bench, tmp_path, between):
    bench.start(two_discs())
    for column in (25, 70):
        bench.mark(column)
        bench.do(bench.controller.keep)
        bench.do(
            *(bench.tools.new_seeds,)
            if between == "new seeds"
            else (viewer.layers.remove, bench.seeds)
        )
    again = Bench.opening(bench.save(tmp_path / "a.egsis"))
    np.testing.assert_array_equal(again.kept.data, LEFT + 2 * RIGHT)


def test_the_slice_the_view_and_the_dock_come_back(viewer, bench, tmp_path):
    image, strokes, _ = ball_scene()
    bench.start(image, strokes, {"job": "regions", "live": False}, scale=(4, 1, 1))
    bench.do(bench.tools.use, "eraser", 1, 9)
    bench.do(bench.controller.display.toggle_outline)
    viewer.dims.order, viewer.dims.current_step = (1, 0, 2), (3, 7, 0)
    camera = getattr(viewer, "scene", viewer).camera
    camera.center, camera.zoom = (0, 11, 12), 5
    again = Bench.opening(bench.save(tmp_path / "a.egsis"))
    camera = getattr(again.viewer, "scene", again.viewer).camera
    assert (again.viewer.dims.order, again.viewer.dims.current_step[1]) == ((1, 0, 2), 7)
    assert (camera.center[1:], camera.zoom) == ((11, 12), 5)
    assert (again.tools.tool, again.tools.label, again.tools.brush_size) == ("eraser", 1, 9)
    assert again.workspace.project.controls == bench.workspace.project.controls
    assert again.workspace.present.job == "regions"


@pytest.mark.parametrize("reader", ["ours", "napari", "channels"])
def test_an_image_from_a_file_is_referred_to_and_moves_with_the_project(bench, tmp_path, reader):
    (folder := tmp_path / "first").mkdir()
    path, strokes, _ = write_two_channel_volume(folder / "a.ome.tif")
    if reader == "ours":
        bench.open(path)
    else:
        split = {"channel_axis": 1} if reader == "channels" else {}
        bench.do(lambda: bench.viewer.open(path, plugin="napari", **split))
    if reader == "channels":
        bench.choose(
            channels=[x for x in bench.viewer.layers[:2] if x is not bench.workspace.axes.layer]
        )
    bench.do(setattr, bench.seeds, "data", strokes.reshape(bench.seeds.data.shape))
    assert not stored_images(bench.save(folder / "work" / "a.egsis"))
    folder.rename(tmp_path / "second")
    assert_same_work(bench, Bench.opening(tmp_path / "second" / "work" / "a.egsis"))


@pytest.mark.parametrize("event", ["in place", "replaced", "file changed", "file gone", "asked"])
def test_an_image_that_its_file_no_longer_holds_is_stored(bench, scene, tmp_path, event):
    bench.open(path := save(tmp_path / "a.png", scene.image))
    bench.do(setattr, bench.seeds, "data", scene.seeds)
    assert not stored_images(bench.save(tmp_path / "a.egsis"))
    layer = bench.workspace.axes.layer
    layer.data.flags.writeable = True
    {
        "in place": lambda: layer.data.__setitem__((0, 0), 7),
        "replaced": lambda: setattr(layer, "data", scene.image // 2),
        "file changed": lambda: save(path, scene.image[::-1]),
        "file gone": path.unlink,
        "asked": lambda: bench.controller.set_controls(include_images=True),
    }[event]()
    bench.do(bench.controller.segment)
    assert stored_images(bench.save(tmp_path / "a.egsis"))
    assert_same_work(bench, Bench.opening(tmp_path / "a.egsis"))


def test_moved_images_are_asked_for_and_their_work_is_safe_meanwhile(bench, scene, tmp_path):
    for name in "ab":
        bench.open(save(tmp_path / "old" / f"{name}.png", scene.image))
        bench.do(setattr, bench.seeds, "data", scene.seeds)
    path, before = bench.save(tmp_path / "a.egsis"), bench.screen()
    (tmp_path / "old").rename(tmp_path / "new")
    again = Bench.opening(Bench.opening(path).save(tmp_path / "copy.egsis"))
    assert "b.png" in again.storage.missing.pixels.problem
    assert again.screen()["b result"] == before["b result"]
    again.do(again.storage.locate, save(tmp_path / "other.png", scene.image[::-1]))
    assert "other pixels" in again.problem
    again.do(again.storage.locate, save(tmp_path / "small.png", scene.image[1:]))
    assert "(59, 80, 3)" in again.problem
    again.do(again.storage.locate, tmp_path / "new" / "b.png")
    assert (again.screen(), again.workspace.project.unsaved) == (before, True)
    again.go_to("a")
    assert again.storage.missing is None


@pytest.mark.parametrize("stored", [True, False])
def test_regions_of_a_lazy_image(viewer, bench, scene, tmp_path, monkeypatch, stored):
    monkeypatch.setattr("napari_egsis.io.source.image.IN_MEMORY_BYTES", 1000)
    pixels = np.tile(scene.image[..., 0], (2, 2))
    if stored:
        bench.open(write_ome_zarr(tmp_path / "image.zarr", pixels, "yx"))
    else:
        bench.start(dask.array.from_array(pixels))
    bench.tools.level = 0
    for corner in ((0, 0), (60, 80)):
        bench.do(bench.tools.choose_region, "drawn box")
        viewer.layers["EGSIS region"].add_rectangles([np.add([(0, 0), (59, 79)], corner)])
        bench.do(bench.tools.new_seeds)
        bench.do(setattr, bench.seeds, "data", scene.seeds)
    viewer.layers.remove("EGSIS region")
    path = bench.save(tmp_path / "a.egsis")
    assert len(stored_images(path)) == 2 * (not stored)
    assert ("only the regions" in bench.storage.note) == (not stored)
    again = Bench.opening(path)
    for name in ("image, region", "image, region (2)"):
        again.go_to(name)
        again.do(again.controller.segment)
        np.testing.assert_array_equal(again.result.data, bench.result.data)
    again.tools.level = 0
    again.do(again.tools.new_seeds)
    assert (again.storage.missing is None) == stored


@pytest.mark.parametrize("saved_before", [True, False])
def test_a_lazy_image_that_can_no_longer_be_read_stops_no_save(
    bench, scene, tmp_path, saved_before
):
    files = [scene.image]
    lazy = dask.array.from_delayed(dask.delayed(lambda: files[0])(), scene.image.shape, np.uint8)
    bench.start(lazy, scene.seeds, rgb=True, cache=False)
    bench.start(two_discs(), name="other")
    if saved_before:
        bench.save(tmp_path / "a.egsis")
    files.clear()
    again = Bench.opening(bench.save(tmp_path / "a.egsis"))
    assert ("without its image" in bench.storage.note) == (not saved_before)
    again.go_to("image")
    assert iou(again.result.data, scene.truth) > 0.98
    assert (again.storage.missing is None) == saved_before


def test_a_zarr_array_whose_chunks_are_gone_is_not_saved_as_zeros(bench, scene, tmp_path):
    bench.start(zarr.array(scene.image, store=tmp_path / "a.zarr"), scene.seeds, rgb=True)
    bench.save(tmp_path / "a.egsis")
    (tmp_path / "a.zarr").rename(tmp_path / "b.zarr")
    again = Bench.opening(bench.save(tmp_path / "a.egsis"))
    np.testing.assert_array_equal(again.viewer.layers["image"].data, scene.image)


def test_a_result_is_work_too(viewer, bench, scene, tmp_path):
    bench.start(scene.image, scene.seeds, {"live": False})
    for change in (bench.controller.segment, lambda: viewer.layers.remove(bench.result)):
        bench.save(tmp_path / "a.egsis")
        bench.do(change)
        assert bench.workspace.project.unsaved
    bench.do(bench.controller.undo)
    assert iou(bench.result.data, scene.truth) > 0.98


def test_a_project_moves_out_of_a_linked_folder(bench, scene, tmp_path):
    save(tmp_path / "real" / "work" / "a.png", scene.image)
    link(tmp_path / "link", tmp_path / "real")
    bench.open(tmp_path / "link" / "work" / "a.png")
    bench.save(tmp_path / "link" / "work" / "b" / "a.egsis")
    (tmp_path / "real" / "work").rename(tmp_path / "moved")
    assert Bench.opening(tmp_path / "moved" / "b" / "a.egsis").storage.missing is None


def test_damaged_or_newer_work_is_named(bench, scene, tmp_path):
    bench.start(scene.image, scene.seeds)
    path = bench.save(tmp_path / "a.egsis")
    index = json.loads(zipfile.ZipFile(path).read("work.json"))
    path.write_bytes(path.read_bytes()[:-30])
    assert "a.egsis cannot be read as saved work" in Bench.opening(path).problem
    for changes, message in (({"version": 4}, "update napari"), ({"images": 5}, "images: Input")):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("work.json", json.dumps(index | changes))
        assert message in Bench.opening(path).problem


def test_a_failed_save_stays_in_sight_until_one_succeeds(bench, scene, tmp_path):
    seeds = bench.start(scene.image, scene.seeds)
    (tmp_path / "file").touch()
    seeds.paint((8, 8), 3)
    bench.save(tmp_path / "file" / "a.egsis")
    bench.do(seeds.paint, (8, 18), 3)
    assert "cannot be written" in bench.problem
    assert bench.workspace.project.unsaved
    bench.save(tmp_path / "a.egsis")
    assert not bench.problem


def test_a_stroke_during_a_save_is_still_unsaved(bench, clock, scene, tmp_path):
    seeds = bench.start(scene.image, scene.seeds)
    bench.storage.save(tmp_path / "a.egsis")
    seeds.paint((8, 8), 3)
    clock.settle()
    assert bench.workspace.project.unsaved
    bench.do(bench.controller.undo)
    assert not bench.workspace.project.unsaved


def test_what_another_window_saved_is_not_overwritten(bench, scene, tmp_path):
    bench.start(scene.image, scene.seeds)
    other = Bench.opening(path := bench.save(tmp_path / "a.egsis"))
    other.do(other.seeds.paint, (8, 8), 3)
    other.do(other.storage.save)
    bench.do(bench.storage.save)
    assert "has changed since" in bench.problem
    assert Bench.opening(path).seeds.data[8, 8] == 3
