from dataclasses import asdict

import numpy as np
import pytest

import napari_egsis as egsis
from napari_egsis.plugin.jobs.compiling import COMPILING
from napari_egsis.plugin.segment.controller import SegmentController
from napari_egsis.plugin.workspace.choosing import go_to
from napari_egsis.project.classes import Class
from napari_egsis.workflows.steps import outlining
from tests.plugin.bench import LEFT, two_discs

RESULT = "image result"


@pytest.fixture
def seeds(bench, scene):
    return bench.start(scene.image, scene.seeds)


def test_the_status_line_leads_a_newcomer(bench, viewer, clock, scene):
    clock.settle()
    assert "Open an image" in bench.status
    seeds = bench.start(scene.image)
    assert "Paint a stroke" in bench.status
    assert (seeds.mode, seeds.selected_label) == ("paint", 2)
    for place, label, advice in (((30, 32), 2, "'background'"), ((30, 70), 1, "keep the object")):
        assert RESULT not in viewer.layers
        seeds.paint(place, label)
        clock.settle()
        assert advice in bench.status
    assert viewer.layers.selection.active == seeds
    assert viewer.layers[RESULT].get_color(1)[3] == 0


def test_the_result_follows_every_kind_of_edit(viewer, clock, seeds, scene):
    edits = [
        lambda: seeds.paint((8, 8), 3),
        seeds.undo,
        seeds.redo,
        lambda: seeds.fill((8, 8), 4),
        lambda: seeds.paint((8, 8), 0),
        lambda: setattr(seeds, "data", scene.seeds * np.uint32(35000)),
    ]
    result = viewer.layers[RESULT]
    for edit in edits:
        before = result.data.copy()
        edit()
        clock.settle()
        np.testing.assert_array_equal(result.data, egsis.segment(scene.image, seeds.data))
        assert (result.data != before).any()
    assert len(viewer.layers) == 3


def test_quick_strokes_coalesce_and_stale_answers_are_dropped(viewer, clock, seeds):
    for column in range(5, 60, 10):
        seeds.paint((2, column), 2)
        clock.deliver()
    assert len(clock.jobs) == 1
    clock.jobs.popleft()()
    clock.deliver()
    assert viewer.layers[RESULT].data[2, 5] == 1
    assert clock.settle() == 1
    assert viewer.layers[RESULT].data[2, 55] == 2


def test_the_image_is_prepared_again_only_when_needed(bench, viewer, clock, scene, monkeypatch):
    prepared, real = [], outlining.Prepared
    monkeypatch.setattr(outlining, "Prepared", lambda *a, **k: prepared.append(1) or real(*a, **k))
    seeds, image = bench.start(scene.image.copy(), scene.seeds), viewer.layers["image"]
    bench.do(seeds.paint, (8, 8), 1)
    bench.choose(settings=egsis.Settings(competition=0.5))
    assert len(prepared) == 1
    bench.choose(settings=(settings := egsis.Settings(superpixels=100)))
    image.data = np.roll(scene.image, 3, axis=0)
    clock.settle()
    image.data[:] = np.roll(scene.image, -3, axis=0)
    image.refresh()
    clock.settle()
    assert len(prepared) == 4
    expected = egsis.segment(image.data, seeds.data, settings=settings)
    np.testing.assert_array_equal(viewer.layers[RESULT].data, expected)
    assert viewer.layers[RESULT].metadata["egsis"]["settings"] == asdict(settings)


def test_without_live_only_the_button_segments(bench, viewer, seeds):
    bench.choose(live=False)
    bench.do(seeds.paint, (8, 8), 3)
    assert viewer.layers[RESULT].data.max() == 2
    assert "older than your changes" in bench.status
    bench.do(bench.controller.segment)
    assert viewer.layers[RESULT].data.max() == 3


@pytest.mark.parametrize("finished", [False, True])
@pytest.mark.parametrize("event", ["cancel", "close", "image", "seeds", "other image"])
def test_an_interrupted_run_writes_nothing(bench, viewer, clock, seeds, event, finished):
    result = viewer.layers[RESULT]
    seeds.paint((8, 8), 3)
    clock.deliver()
    if finished:
        clock.jobs.popleft()()
    {
        "cancel": bench.controller.cancel,
        "close": bench.controller.close,
        "image": lambda: viewer.layers.remove("image"),
        "seeds": lambda: viewer.layers.remove(seeds),
        "other image": lambda: go_to(bench.workspace, viewer.add_image(seeds.data)),
    }[event]()
    clock.settle()
    assert result.data.max() < 3
    assert [layer for layer in viewer.layers if "result" in layer.name] in ([], [result])


@pytest.mark.parametrize("event", ["renamed", "removed"])
def test_a_layer_that_takes_the_results_name_is_left_alone(viewer, clock, seeds, event):
    result = viewer.layers[RESULT]
    seeds.paint((8, 8), 3)
    clock.deliver()
    result.name = seeds.name = "mine"
    if event == "removed":
        viewer.layers.remove(result)
    other = viewer.add_labels(np.zeros_like(seeds.data), name=RESULT)
    clock.settle()
    assert not other.data.any()
    written = [layer for layer in viewer.layers[1:] if layer != seeds and layer.data.max() == 3]
    assert len(written) == 1
    assert (written == [result]) == (event == "renamed")


def test_edits_by_hand_outlast_later_runs_and_the_dock(bench, viewer, clock, seeds):
    result = viewer.layers[RESULT]
    result.data_setitem(tuple(np.array([[50], [5]])), 2)
    bench.do(seeds.paint, (8, 8), 1)
    assert "Your edits in the result stay" in bench.status
    bench.controller.close()
    SegmentController(viewer, clock)
    seeds.paint((8, 8), 3)
    clock.settle()
    assert (result.data[50, 5], result.data[8, 8]) == (2, 3)


def test_classes_keep_their_names_and_colors(bench, viewer, seeds):
    bench.do(bench.tools.add_class)
    bench.do(bench.tools.edit_class, Class(3, "dust", "#ff0000"))
    assert [entry.name for entry in bench.tools.classes] == ["background", "object", "dust"]
    assert viewer.layers[RESULT].get_color(3).tolist() == [1, 0, 0, 1]
    assert seeds.selected_label == 3
    bench.do(bench.tools.next_class)
    assert seeds.selected_label == 2


def test_a_class_is_removed_with_its_strokes(bench, seeds, scene):
    bench.do(bench.tools.add_class)
    bench.do(seeds.paint, (8, 8), 3)
    bench.do(bench.tools.remove_class)
    np.testing.assert_array_equal(seeds.data, scene.seeds)
    assert (len(bench.tools.classes), bench.result.data.max()) == (2, 2)


def test_overlays_come_and_go(bench, viewer, seeds, scene):
    bench.choose(settings=(settings := egsis.Settings.thesis(40)))
    wanted = {"uncertainty", "probabilities", "superpixels", "graph", "LCU steps"}
    bench.choose(overlays=tuple(wanted))
    expected = egsis.Segmenter(scene.image, settings=settings).probabilities(scene.seeds)[1]
    np.testing.assert_array_equal(viewer.layers["probability of object"].data, expected)
    steps = np.asarray(viewer.layers["LCU steps"].data)
    assert (steps[0] > 0).mean() < 0.5
    np.testing.assert_array_equal(steps[-1], viewer.layers[RESULT].data)
    assert viewer.dims.nsteps[0] == len(steps)
    assert len(viewer.layers) == 8
    bench.choose(overlays=())
    assert len(viewer.layers) == 3


def test_the_status_line_is_true_while_compiling_waiting_and_cancelled(bench, clock, seeds):
    seeds.paint((8, 8), 3)
    clock.deliver()
    clock.ring()
    assert "Working on the result" in bench.status
    bench.controller.runner.progressed.emit(COMPILING, 0.0)
    assert "Getting ready" in bench.status
    bench.controller.cancel()
    clock.settle()
    assert "Cancelled" in bench.status
    bench.do(bench.controller.segment)
    assert "Paint over any mistake" in bench.status


def test_the_status_line_says_when_nothing_would_be_seen_or_painted(viewer, bench, seeds):
    bench.do(bench.controller.display.toggle_hidden)
    assert "hidden" in bench.status
    bench.do(bench.controller.display.toggle_hidden)
    bench.do(setattr, viewer.layers.selection, "active", viewer.layers["image"])
    assert "Press P to paint" in bench.status


def test_a_job_that_is_chosen_first_holds_for_each_image(bench):
    bench.choose(job="find")
    for name in ("one", "two"):
        bench.start(two_discs(), name=name)
        bench.mark(25)
        assert bench.kept.data[30, [25, 70]].all()
    bench.choose(job="outline")
    bench.mark(25)
    np.testing.assert_array_equal(bench.result.data, 1 + LEFT)
