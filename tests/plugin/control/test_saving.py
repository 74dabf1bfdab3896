import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from napari.components import ViewerModel

import napari_egsis as egsis
from napari_egsis.engine.prepared import Prepared
from napari_egsis.plugin.control.placement import transform_of
from napari_egsis.plugin.control.workbench import Workbench
from tests.support import STORED, ball_scene, disc


def reopened(path, clock):
    viewer = ViewerModel()
    bench = Workbench(viewer, clock)
    viewer.open(path, plugin="napari-egsis")
    clock.settle()
    return bench


def assert_same_work(bench, again):
    assert {layer.name for layer in again.viewer.layers} == {x.name for x in bench.viewer.layers}
    for layer in bench.viewer.layers:
        np.testing.assert_array_equal(again.viewer.layers[layer.name].data, layer.data)
        for name, value in transform_of(again.viewer.layers[layer.name]).items():
            assert np.ravel(value) == pytest.approx(np.ravel(transform_of(layer)[name]))
    assert (again.settings, again.tools.classes) == (bench.settings, bench.tools.classes)
    assert again.objects.equals(bench.objects)


def test_whole_work_reopens_and_goes_on(viewer, bench, clock, do, start, scene, tmp_path):
    seeds = start(scene.image, scene.seeds, scale=(2, 2), rotate=20, units="um")
    do(bench.keep)
    do(bench.tools.use, "points")
    do(bench.selection.points.add, [10, 70])
    do(bench.tools.use, "box")
    do(bench.selection.shapes.add_rectangles, [[(2, 55), (30, 78)]])
    do(seeds.paint, (25, 60), 1)
    viewer.layers["image result"].data_setitem(tuple(np.array([[58], [1]])), 2)
    do(bench.save, tmp_path / "a.egsis")
    again = reopened(tmp_path / "a.egsis", clock)
    assert_same_work(bench, again)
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
    bench = Workbench(viewer, clock)
    with bench.changing():
        bench.tools.choose_class(label)
        bench.tools.edit_class({"id": label, "name": name, "color": "#123456"})
    bench.action(setattr)(bench, "settings", chosen)
    bench.selection.seeds.data[..., 0, :2] = 1, label
    clock.settle()
    bench.save(tmp_path / "a.egsis")
    clock.settle()
    assert_same_work(bench, reopened(tmp_path / "a.egsis", clock))


def test_a_file_of_version_1_opens(clock):
    """The file stays as it is in every later release."""
    bench = reopened(STORED / "version-1.egsis", clock)
    layers = bench.viewer.layers
    np.testing.assert_array_equal(layers["cells objects"].data, disc((20, 40), (10, 10), 6))
    np.testing.assert_array_equal(layers["cells result"].data - 1, disc((20, 40), (10, 30), 6))
    assert bench.tools.classes[1] == {"id": 2, "name": "nucléus", "color": "#ff0000"}
    assert bench.settings == egsis.Settings(superpixels=500)
    assert layers["cells"].scale.tolist() == [0.5, 0.5]


WORK = STORED / "version-1-channels.egsis"
LATE_STROKE = (13, 60)
"""Background in the seeds, and still object in the stored result."""


def test_opened_work_shows_its_stored_result_and_solves_nothing(clock, monkeypatch):
    stored = ViewerModel().open(WORK, plugin="napari-egsis")[3].data
    monkeypatch.setattr(Prepared, "solve", lambda *_: pytest.fail("It was computed again."))
    bench = reopened(WORK, clock)
    bench.halt()
    bench = Workbench(bench.viewer, clock)  # The dock is closed, and opened again.
    clock.settle()
    np.testing.assert_array_equal(bench.viewer.layers["dna result"].data, stored)
    assert (stored[LATE_STROKE], bench.selection.seeds.data[LATE_STROKE]) == (2, 1)
    assert "saved result" in bench.status


def test_looking_at_opened_work_leaves_its_result(clock):
    bench = reopened(WORK, clock)
    stored = bench.viewer.layers["dna result"].data.copy()
    bench.action(setattr)(bench, "overlays", frozenset({"uncertainty"}))
    bench.action(bench.tools.edit_class)({"id": 2, "name": "cell", "color": "#123456"})
    bench.action(bench.tools.use)("points")
    clock.settle()
    assert "uncertainty" in bench.viewer.layers
    np.testing.assert_array_equal(bench.viewer.layers["dna result"].data, stored)


CHANGES = {
    "segment": lambda bench: bench.segment(),
    "stroke": lambda bench: bench.selection.seeds.paint((38, 80), 1),
    "point": lambda bench: bench.selection.points.add([22, 102]),
    "box": lambda bench: setattr(bench.selection.shapes, "data", []),
    "kept": lambda bench: bench.viewer.layers["dna objects"].paint((20, 20), 0),
    "setting": lambda bench: bench.action(setattr)(bench, "settings", egsis.Settings()),
    "channels": lambda bench: bench.action(setattr)(bench.selection, "channels", []),
    "image": lambda bench: setattr(bench.selection.image, "data", bench.selection.image.data + 1),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_opened_work_renews_the_result_around_its_edits(clock, change):
    bench = reopened(WORK, clock)
    CHANGES[change](bench)
    clock.settle()
    result = bench.viewer.layers["dna result"].data
    assert (result[LATE_STROKE], result[0, 0], result[20, 67]) == (1, 3, 1)


def test_a_stroke_counts_that_was_painted_before_the_dock_opened(viewer, clock):
    viewer.open(WORK, plugin="napari-egsis")[-1].paint((38, 80), 1)
    bench = Workbench(viewer, clock)
    clock.settle()
    assert bench.viewer.layers["dna result"].data[LATE_STROKE] == 1


def test_taking_back_a_stroke_in_opened_work_takes_back_its_effect(clock):
    bench = reopened(WORK, clock)
    result = bench.viewer.layers["dna result"]
    bench.selection.seeds.paint((20, 100), 1)
    clock.settle()
    assert result.data[20, 96] == 1
    bench.selection.seeds.undo()
    clock.settle()
    assert result.data[20, 96] == 3


def test_a_stroke_in_one_plane_leaves_the_stored_others(viewer, bench, clock, do, start, tmp_path):
    image, strokes, _ = ball_scene()
    strokes[11] = strokes[12]
    seeds = start(image, strokes, {"stack": "present plane"})
    for plane in (11, 12):
        do(viewer.dims.set_current_step, 0, plane)
    do(setattr, bench, "live", False)
    do(seeds.data_setitem, tuple(np.array([[11, 12], [24, 24], [18, 18]])), 1)
    do(bench.save, tmp_path / "a.egsis")
    again = reopened(tmp_path / "a.egsis", clock)
    again.viewer.dims.set_current_step(0, 12)
    again.selection.seeds.paint((12, 2, 2), 1)
    clock.settle()
    again.viewer.dims.set_current_step(0, 11)
    clock.settle()
    assert again.viewer.layers["image result"].data[11:13, 24, 18].tolist() == [2, 1]


def test_damaged_or_newer_work_is_named(bench, clock, do, start, scene, tmp_path):
    start(scene.image, scene.seeds)
    do(bench.save, path := tmp_path / "a.egsis")
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(egsis.InputError, match=r"a\.egsis cannot be read as saved work"):
        reopened(path, clock)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("work.json", '{"format": "napari-egsis work", "version": 2}')
    with pytest.raises(egsis.InputError, match="update napari-egsis"):
        reopened(path, clock)


def test_a_failed_save_is_reported(bench, clock, start, scene, tmp_path):
    start(scene.image, scene.seeds)
    (tmp_path / "file").touch()
    bench.save(tmp_path / "file" / "a.egsis")
    clock.settle()
    assert "cannot be written" in bench.status
