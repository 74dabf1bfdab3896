"""The Metrics dock on layers with an id per object."""

import numpy as np
import pytest

from napari_egsis.plugin.layers.notes import noted
from napari_egsis.plugin.metrics.controller import MetricsController
from napari_egsis.scoring.objects import CORRECT, MERGED, OUTCOME_COLORS

TRUTH = np.array([[1, 1, 2, 2, 0, 3, 3]] * 2)
PERMUTED = np.array([0, 3, 1, 2])[TRUTH]


@pytest.fixture
def controller(viewer, clock):
    controller = MetricsController(viewer, clock)
    controller.show_errors = True
    return controller


def add(viewer, labels, name, role=None, **notes):
    return viewer.add_labels(labels.copy(), name=name, metadata=noted(role, **notes))


def counts(controller):
    return controller.scores.table.loc["IoU > 0.5", ["matched", "false", "missed"]].tolist()


def test_permuted_ids_are_a_question_and_then_perfect(viewer, clock, controller):
    controller.result, controller.truth = add(viewer, PERMUTED, "a"), add(viewer, TRUTH, "b")
    clock.settle()
    assert controller.scores is None
    assert 'Say which they are with "compare"' in controller.status
    controller.choose_kind("objects")
    clock.settle()
    assert controller.status.startswith("Objects are compared")
    assert controller.scores.table[["f1", "panoptic_quality"]].to_numpy().tolist() == [[1, 1]] * 5
    controller.choose_kind("classes")
    clock.settle()
    assert controller.status.startswith("Classes are compared")
    assert controller.scores.table.loc["Mean", "iou"] == 0


def test_ids_that_cannot_be_paired_point_to_objects(viewer, clock, controller):
    controller.result = add(viewer, np.array([0, 7, 7, 9])[TRUTH], "a")
    controller.truth = add(viewer, TRUTH, "b")
    clock.settle()
    assert 'set "compare" to objects' in controller.status


def test_the_layers_say_what_is_compared(viewer, clock, controller):
    def chosen():
        clock.settle()
        return controller.result.name, controller.truth.name, controller.scores.kind

    add(viewer, (TRUTH > 0) + 1, "truth", "truth")
    add(viewer, TRUTH, "instances", "truth", objects=True, background=0)
    add(viewer, (TRUTH > 0) + 1, "result", "result")
    assert chosen() == ("result", "truth", "classes")
    found = add(viewer, PERMUTED, "objects", "kept")
    assert chosen() == ("objects", "instances", "objects")
    assert viewer.layers["errors"].data[0].tolist() == [CORRECT * n for n in (1, 0, 1, 1, 0, 1, 1)]
    found.fill((0, 0), 1)
    clock.settle()
    assert "The result has 2, and the truth has 3." in controller.status
    assert counts(controller) == [1, 1, 2]
    errors = viewer.layers["errors"]
    assert errors.data[0].tolist() == [*[MERGED] * 4, 0, CORRECT, CORRECT]
    shown = bytes(np.rint(255 * errors.get_color(MERGED)[:3]).astype(np.uint8))
    assert f"#{shown.hex()}" == OUTCOME_COLORS[MERGED]
    controller.choose_kind("classes")
    assert chosen() == ("result", "truth", "classes")
    assert not viewer.layers["errors"].data.any()


def test_objects_are_one_class_but_classes_are_no_objects(viewer, clock, controller):
    add(viewer, TRUTH, "instances", "truth", objects=True)
    add(viewer, np.array([1, 2, 2, 3])[TRUTH], "result", "result")
    clock.settle()
    assert controller.scores.table.loc["Mean", "iou"] == 1
    controller.choose_kind("objects")
    clock.settle()
    assert controller.scores is None
    assert "'result' holds classes" in controller.status


@pytest.mark.parametrize(
    ("truth", "said"), [(TRUTH + 1, "has no 0"), (TRUTH.clip(0, 1), "has one id in several")]
)
def test_a_truth_that_is_classes_or_a_mask_is_pointed_out(viewer, clock, controller, truth, said):
    controller.result = add(viewer, PERMUTED, "a", "objects")
    controller.truth = add(viewer, truth, "b")
    clock.settle()
    assert f"The truth {said}" in controller.status


@pytest.mark.parametrize(("stack", "ticked"), [("each plane", False), (None, True)])
def test_independent_planes_share_no_object(viewer, clock, controller, stack, ticked):
    controller.truth = add(viewer, np.stack([TRUTH, TRUTH]), "b")
    controller.result = add(viewer, np.stack([TRUTH, TRUTH * 7]), "a", "objects")
    clock.settle()
    assert "in 3D. The result has 6, and the truth has 3." in controller.status
    controller.result.metadata, controller.planes_apart = noted("objects", stack=stack), ticked
    controller.update()
    clock.settle()
    assert "within each plane. The result has 6, and the truth has 6." in controller.status
    assert counts(controller) == [6, 0, 0]


def test_a_plain_truth_beside_found_objects_points_to_them(viewer, clock, controller):
    add(viewer, (TRUTH > 0) + 1, "result", "result")
    controller.truth = add(viewer, TRUTH, "b")
    clock.settle()
    assert '"compare"' not in controller.status
    add(viewer, PERMUTED, "objects", "kept")
    clock.settle()
    assert 'set "compare" to objects' in controller.status.split(". ")[1]
    controller.choose_kind("objects")
    clock.settle()
    assert counts(controller) == [3, 0, 0]
