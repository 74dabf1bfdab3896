from dataclasses import asdict

import numpy as np
import pytest

import napari_egsis as egsis
from napari_egsis.plugin.segment import solver
from napari_egsis.plugin.segment.controller import SegmentController
from tests.support import as_trimap, iou

RESULT = "image result"


@pytest.fixture
def seeds(start, scene):
    return start(scene.image, scene.seeds)


def test_the_status_line_leads_a_newcomer(viewer, controller, clock, start, scene):
    clock.settle()
    assert "Open an image" in controller.status
    seeds = start(scene.image)
    assert "paint a stroke" in controller.status
    assert (seeds.mode, seeds.selected_label) == ("paint", 2)
    for place, label, advice in (((30, 32), 2, "'background'"), ((30, 70), 1, "Keep object")):
        assert RESULT not in viewer.layers
        seeds.paint(place, label)
        clock.settle()
        assert advice in controller.status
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


def test_the_image_is_prepared_again_only_when_needed(
    viewer, controller, clock, do, start, scene, monkeypatch
):
    prepared, real = [], solver.Prepared
    monkeypatch.setattr(solver, "Prepared", lambda *given: prepared.append(1) or real(*given))
    seeds, image = start(scene.image.copy(), scene.seeds), viewer.layers["image"]
    do(seeds.paint, (8, 8), 1)
    do(setattr, controller, "settings", egsis.Settings(competition=0.5))
    assert len(prepared) == 1
    do(setattr, controller, "settings", settings := egsis.Settings(superpixels=100))
    image.data = np.roll(scene.image, 3, axis=0)
    clock.settle()
    image.data[:] = np.roll(scene.image, -3, axis=0)
    image.refresh()
    clock.settle()
    assert len(prepared) == 4
    expected = egsis.segment(image.data, seeds.data, settings=settings)
    np.testing.assert_array_equal(viewer.layers[RESULT].data, expected)
    assert viewer.layers[RESULT].metadata["egsis"]["settings"] == asdict(settings)


def test_without_live_only_the_button_segments(viewer, controller, do, seeds):
    do(setattr, controller, "live", False)
    do(seeds.paint, (8, 8), 3)
    assert viewer.layers[RESULT].data.max() == 2
    do(controller.segment)
    assert viewer.layers[RESULT].data.max() == 3


@pytest.mark.parametrize("finished", [False, True])
@pytest.mark.parametrize("event", ["cancel", "close", "image", "seeds", "other seeds"])
def test_an_interrupted_run_writes_nothing(viewer, controller, clock, seeds, event, finished):
    result = viewer.layers[RESULT]
    seeds.paint((8, 8), 3)
    clock.deliver()
    if finished:
        clock.jobs.popleft()()
    {
        "cancel": controller.cancel,
        "close": controller.close,
        "image": lambda: viewer.layers.remove("image"),
        "seeds": lambda: viewer.layers.remove(seeds),
        "other seeds": controller.action(controller.tools.new_seeds),
    }[event]()
    clock.settle()
    assert result.data.max() == 2
    assert [layer for layer in viewer.layers if "result" in layer.name] == [result]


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


def test_edits_by_hand_outlast_later_runs_and_the_dock(viewer, controller, clock, do, seeds):
    result = viewer.layers[RESULT]
    result.data_setitem(tuple(np.array([[50], [5]])), 2)
    do(seeds.paint, (8, 8), 1)
    assert "1 pixels that you edited" in controller.status
    controller.close()
    SegmentController(viewer, clock)
    seeds.paint((8, 8), 3)
    clock.settle()
    assert (result.data[50, 5], result.data[8, 8]) == (2, 3)


def test_the_users_own_layer_is_untouched_until_segment(viewer, controller, clock, do, scene):
    viewer.add_image(scene.image, name="image")
    viewer.add_labels(np.array([0, 5, 70000])[scene.seeds])
    clock.settle()
    assert RESULT not in viewer.layers
    do(controller.segment)
    assert iou(viewer.layers[RESULT].data // 35000, scene.truth) > 0.98
    assert [entry["id"] for entry in controller.tools.classes] == [1, 2, 5, 70000]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (np.transpose, "'mine' is (80, 60), but that of the image 'image' is (60, 80)"),
        (lambda seeds: -seeds.astype(int), "Paint 1 on the background"),
        (lambda seeds: seeds & 2, "Two classes are needed"),
        (as_trimap, "From trimap"),
    ],
)
def test_bad_seeds_get_a_message_and_no_layer(viewer, controller, clock, do, scene, spoil, message):
    viewer.add_image(scene.image, name="image")
    viewer.add_labels(spoil(scene.seeds), name="mine")
    clock.settle()
    do(controller.segment)
    assert message in controller.status
    assert len(viewer.layers) == 2


def test_an_open_trimap_becomes_seeds(viewer, controller, clock, do, scene):
    viewer.add_image(scene.image, name="image")
    clock.settle()
    do(controller.tools.from_trimap)
    assert "'image' is not a trimap" in controller.status
    viewer.add_image(as_trimap(scene.seeds), name="trimap")
    do(controller.tools.from_trimap)
    assert iou(viewer.layers[RESULT].data, scene.truth) > 0.98


def test_classes_keep_their_names_and_colors(viewer, controller, do, seeds):
    do(controller.tools.add_class)
    do(controller.tools.edit_class, {"id": 3, "name": "dust", "color": "#ff0000"})
    assert [entry["name"] for entry in controller.tools.classes] == ["background", "object", "dust"]
    assert viewer.layers[RESULT].get_color(3).tolist() == [1, 0, 0, 1]
    assert seeds.selected_label == 3
    do(controller.tools.next_object)
    assert seeds.selected_label == 2


def test_overlays_come_and_go(viewer, controller, do, seeds, scene):
    do(setattr, controller, "settings", settings := egsis.Settings.thesis(40))
    wanted = {"uncertainty", "probabilities", "superpixels", "graph", "LCU steps"}
    do(setattr, controller, "overlays", frozenset(wanted))
    expected = egsis.Segmenter(scene.image, settings=settings).probabilities(scene.seeds)[1]
    np.testing.assert_array_equal(viewer.layers["probability of object"].data, expected)
    steps = np.asarray(viewer.layers["LCU steps"].data)
    assert (steps[0] > 0).mean() < 0.5
    np.testing.assert_array_equal(steps[-1], viewer.layers[RESULT].data)
    assert viewer.dims.nsteps[0] == len(steps)
    assert len(viewer.layers) == 8
    do(setattr, controller, "overlays", frozenset())
    assert len(viewer.layers) == 3
