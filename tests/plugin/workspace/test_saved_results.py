"""A result from a file stays until its inputs change: another release may give other labels."""

import numpy as np
import pytest
from napari.components import ViewerModel

import napari_egsis as egsis
from napari_egsis.engine.seeded.prepared import Prepared
from napari_egsis.project.classes import Class
from tests.plugin.bench import Bench
from tests.support import STORED, ball_scene, disc

WORK = STORED / "version-1-channels.egsis"
LATE_STROKE = (13, 60)
"""Background in the seeds, and still object in the stored result."""
pytestmark = pytest.mark.usefixtures("clock")


def test_a_file_of_version_1_opens():
    bench = Bench.opening(STORED / "version-1.egsis")
    np.testing.assert_array_equal(bench.kept.data, disc((20, 40), (10, 10), 6))
    np.testing.assert_array_equal(bench.result.data - 1, disc((20, 40), (10, 30), 6))
    assert bench.tools.classes[1] == Class(2, "nucléus", "#ff0000")
    assert bench.workspace.present.settings == egsis.Settings(superpixels=500)
    assert bench.viewer.layers["cells"].scale.tolist() == [0.5, 0.5]
    assert not bench.workspace.project.unsaved


def test_prompts_of_version_1_in_layers_with_their_own_scale_and_axes():
    bench = Bench.opening(STORED / "version-1-prompts.egsis")
    assert (bench.points.name, bench.points.data.tolist()) == ("my points", [[5, 15, 14]])
    assert bench.points.size.tolist() == [12]
    assert bench.shapes.data[0].tolist() == [[3, 2], [3, 26], [27, 26], [27, 2]]
    stored = bench.result.data.copy()
    bench.do(bench.controller.segment)
    np.testing.assert_array_equal(bench.result.data, stored)
    assert (stored[0, 1, 1], stored[5, 15, 14]) == (2, 2)


def test_seeds_of_version_1_that_have_the_images_channels():
    bench = Bench.opening(STORED / "version-1-channel-axis.egsis")
    assert bench.seeds.data.shape == bench.result.data.shape == (10, 1, 30, 40)
    assert np.bincount(bench.seeds.data.ravel())[1:].tolist() == [24, 12]


def test_opened_work_shows_its_stored_result_and_solves_nothing(monkeypatch, tmp_path):
    stored = ViewerModel().open(WORK, plugin="napari-egsis")[3].data
    monkeypatch.setattr(Prepared, "solve", lambda *_: pytest.fail("It was computed again."))
    bench = Bench.opening(Bench.opening(WORK).save(tmp_path / "a.egsis"))
    bench.controller.close()
    bench = Bench(bench.viewer, bench.clock)  # The dock is closed, and opened again.
    bench.clock.settle()
    np.testing.assert_array_equal(bench.result.data, stored)
    assert (stored[LATE_STROKE], bench.seeds.data[LATE_STROKE]) == (2, 1)


def test_looking_at_opened_work_leaves_its_result():
    bench = Bench.opening(WORK)
    stored = bench.result.data.copy()
    bench.choose(overlays=("uncertainty",))
    bench.do(bench.tools.edit_class, Class(2, "cell", "#123456"))
    bench.do(bench.tools.use, "points")
    assert "uncertainty" in bench.viewer.layers
    np.testing.assert_array_equal(bench.result.data, stored)


CHANGES = {
    "segment": lambda bench: bench.controller.segment(),
    "stroke": lambda bench: bench.seeds.paint((38, 80), 1),
    "point": lambda bench: bench.points.add([22, 102]),
    "box": lambda bench: setattr(bench.shapes, "data", []),
    "kept": lambda bench: bench.kept.paint((20, 20), 0),
    "setting": lambda bench: bench.choose(settings=egsis.Settings()),
    "channels": lambda bench: bench.choose(channels=[]),
    "image": lambda bench: setattr(image := bench.viewer.layers[0], "data", image.data + 1),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_opened_work_renews_the_result_around_its_edits(change):
    bench = Bench.opening(WORK)
    bench.do(CHANGES[change], bench)
    assert bench.result.data[[LATE_STROKE[0], 0, 20], [LATE_STROKE[1], 0, 67]].tolist() == [1, 3, 1]


def test_a_stroke_counts_that_was_painted_before_the_dock_opened(viewer, clock):
    viewer.open(WORK, plugin="napari-egsis")[-1].paint((38, 80), 1)
    bench = Bench(viewer, clock)
    clock.settle()
    assert bench.result.data[LATE_STROKE] == 1
    assert bench.workspace.project.unsaved


def test_undo_brings_the_stored_result_back():
    bench = Bench.opening(WORK)
    stored = bench.result.data.copy()
    bench.do(bench.seeds.paint, (20, 100), 1)
    assert bench.result.data[LATE_STROKE] == 1
    bench.do(bench.seeds.undo)
    np.testing.assert_array_equal(bench.result.data, stored)


def test_a_stroke_in_one_plane_leaves_the_stored_others(viewer, bench, tmp_path, monkeypatch):
    image, strokes, _ = ball_scene()
    strokes[11] = strokes[12]
    bench.start(image, strokes, {"stack": "present plane"})
    for plane in (11, 12):
        bench.do(viewer.dims.set_current_step, 0, plane)
    again = Bench.opening(bench.save(tmp_path / "a.egsis"))
    again.do(again.seeds.paint, (12, 24, 18), 1)
    monkeypatch.setattr(Prepared, "solve", lambda *_: pytest.fail("It was computed again."))
    again.do(again.viewer.dims.set_current_step, 0, 11)
    assert again.result.data[11:13, 24, 18].tolist() == [2, 1]
