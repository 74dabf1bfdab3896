import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from napari.components import ViewerModel

import napari_egsis as egsis
from napari_egsis.engine.prepared import Prepared
from napari_egsis.plugin.layers.placement import transform_of
from napari_egsis.plugin.segment.controller import SegmentController
from tests.support import STORED, ball_scene, disc


def reopened(path, clock):
    viewer = ViewerModel()
    controller = SegmentController(viewer, clock)
    viewer.open(path, plugin="napari-egsis")
    clock.settle()
    return controller


def assert_same_work(controller, again):
    assert {layer.name for layer in again.viewer.layers} == {
        x.name for x in controller.viewer.layers
    }
    for layer in controller.viewer.layers:
        np.testing.assert_array_equal(again.viewer.layers[layer.name].data, layer.data)
        for name, value in transform_of(again.viewer.layers[layer.name]).items():
            assert np.ravel(value) == pytest.approx(np.ravel(transform_of(layer)[name]))
    assert (again.settings, again.tools.classes) == (controller.settings, controller.tools.classes)
    assert again.objects.equals(controller.objects)


def test_whole_work_reopens_and_goes_on(viewer, controller, clock, do, start, scene, tmp_path):
    seeds = start(scene.image, scene.seeds, scale=(2, 2), rotate=20, units="um")
    do(controller.keep)
    do(controller.tools.use, "points")
    do(controller.selection.points.add, [10, 70])
    do(controller.tools.use, "box")
    do(controller.selection.shapes.add_rectangles, [[(2, 55), (30, 78)]])
    do(seeds.paint, (25, 60), 1)
    viewer.layers["image result"].data_setitem(tuple(np.array([[58], [1]])), 2)
    do(controller.save, tmp_path / "a.egsis")
    again = reopened(tmp_path / "a.egsis", clock)
    assert_same_work(controller, again)
    again.selection.seeds.paint((50, 70), 3)
    clock.settle()
    assert again.viewer.layers["image result"].data[[50, 58], [70, 1]].tolist() == [3, 2]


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
    viewer, rgb = ViewerModel(), shape[-1] == 3
    pixels = np.random.default_rng(0).integers(0, 3, shape).astype(dtype)
    viewer.add_image(pixels, name=name, rgb=rgb, scale=[scale] * (len(shape) - rgb))
    controller = SegmentController(viewer, clock)
    with controller.changing():
        controller.tools.choose_class(label)
        controller.tools.edit_class({"id": label, "name": name, "color": "#123456"})
    controller.action(setattr)(controller, "settings", chosen)
    controller.selection.seeds.data[..., 0, :2] = 1, label
    clock.settle()
    controller.save(tmp_path / "a.egsis")
    clock.settle()
    assert_same_work(controller, reopened(tmp_path / "a.egsis", clock))


def test_a_file_of_version_1_opens(clock):
    """The file stays as it is in every later release."""
    controller = reopened(STORED / "version-1.egsis", clock)
    layers = controller.viewer.layers
    np.testing.assert_array_equal(layers["cells objects"].data, disc((20, 40), (10, 10), 6))
    np.testing.assert_array_equal(layers["cells result"].data - 1, disc((20, 40), (10, 30), 6))
    assert controller.tools.classes[1] == {"id": 2, "name": "nucléus", "color": "#ff0000"}
    assert controller.settings == egsis.Settings(superpixels=500)
    assert layers["cells"].scale.tolist() == [0.5, 0.5]


WORK = STORED / "version-1-channels.egsis"
LATE_STROKE = (13, 60)
"""Background in the seeds, and still object in the stored result."""


def test_opened_work_shows_its_stored_result_and_solves_nothing(clock, monkeypatch):
    stored = ViewerModel().open(WORK, plugin="napari-egsis")[3].data
    monkeypatch.setattr(Prepared, "solve", lambda *_: pytest.fail("It was computed again."))
    controller = reopened(WORK, clock)
    controller.halt()
    controller = SegmentController(
        controller.viewer, clock
    )  # The dock is closed, and opened again.
    clock.settle()
    np.testing.assert_array_equal(controller.viewer.layers["dna result"].data, stored)
    assert (stored[LATE_STROKE], controller.selection.seeds.data[LATE_STROKE]) == (2, 1)
    assert "saved result" in controller.status


def test_looking_at_opened_work_leaves_its_result(clock):
    controller = reopened(WORK, clock)
    stored = controller.viewer.layers["dna result"].data.copy()
    controller.action(setattr)(controller, "overlays", frozenset({"uncertainty"}))
    controller.action(controller.tools.edit_class)({"id": 2, "name": "cell", "color": "#123456"})
    controller.action(controller.tools.use)("points")
    clock.settle()
    assert "uncertainty" in controller.viewer.layers
    np.testing.assert_array_equal(controller.viewer.layers["dna result"].data, stored)


CHANGES = {
    "segment": lambda controller: controller.segment(),
    "stroke": lambda controller: controller.selection.seeds.paint((38, 80), 1),
    "point": lambda controller: controller.selection.points.add([22, 102]),
    "box": lambda controller: setattr(controller.selection.shapes, "data", []),
    "kept": lambda controller: controller.viewer.layers["dna objects"].paint((20, 20), 0),
    "setting": lambda controller: controller.action(setattr)(
        controller, "settings", egsis.Settings()
    ),
    "channels": lambda controller: controller.action(setattr)(controller.selection, "channels", []),
    "image": lambda controller: setattr(
        controller.selection.image, "data", controller.selection.image.data + 1
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_opened_work_renews_the_result_around_its_edits(clock, change):
    controller = reopened(WORK, clock)
    CHANGES[change](controller)
    clock.settle()
    result = controller.viewer.layers["dna result"].data
    assert (result[LATE_STROKE], result[0, 0], result[20, 67]) == (1, 3, 1)


def test_a_stroke_counts_that_was_painted_before_the_dock_opened(viewer, clock):
    viewer.open(WORK, plugin="napari-egsis")[-1].paint((38, 80), 1)
    controller = SegmentController(viewer, clock)
    clock.settle()
    assert controller.viewer.layers["dna result"].data[LATE_STROKE] == 1


def test_taking_back_a_stroke_in_opened_work_takes_back_its_effect(clock):
    controller = reopened(WORK, clock)
    result = controller.viewer.layers["dna result"]
    controller.selection.seeds.paint((20, 100), 1)
    clock.settle()
    assert result.data[20, 96] == 1
    controller.selection.seeds.undo()
    clock.settle()
    assert result.data[20, 96] == 3


def test_a_stroke_in_one_plane_leaves_the_stored_others(
    viewer, controller, clock, do, start, tmp_path
):
    image, strokes, _ = ball_scene()
    strokes[11] = strokes[12]
    seeds = start(image, strokes, {"stack": "present plane"})
    for plane in (11, 12):
        do(viewer.dims.set_current_step, 0, plane)
    do(setattr, controller, "live", False)
    do(seeds.data_setitem, tuple(np.array([[11, 12], [24, 24], [18, 18]])), 1)
    do(controller.save, tmp_path / "a.egsis")
    again = reopened(tmp_path / "a.egsis", clock)
    again.viewer.dims.set_current_step(0, 12)
    again.selection.seeds.paint((12, 2, 2), 1)
    clock.settle()
    again.viewer.dims.set_current_step(0, 11)
    clock.settle()
    assert again.viewer.layers["image result"].data[11:13, 24, 18].tolist() == [2, 1]


def test_damaged_or_newer_work_is_named(controller, clock, do, start, scene, tmp_path):
    start(scene.image, scene.seeds)
    do(controller.save, path := tmp_path / "a.egsis")
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(egsis.InputError, match=r"a\.egsis cannot be read as saved work"):
        reopened(path, clock)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("work.json", '{"format": "napari-egsis work", "version": 2}')
    with pytest.raises(egsis.InputError, match="update napari-egsis"):
        reopened(path, clock)


def test_a_failed_save_is_reported(controller, clock, start, scene, tmp_path):
    start(scene.image, scene.seeds)
    (tmp_path / "file").touch()
    controller.save(tmp_path / "file" / "a.egsis")
    clock.settle()
    assert "cannot be written" in controller.status
