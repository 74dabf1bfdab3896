import numpy as np
import pytest

import napari_egsis as egsis
from napari_egsis.plugin.layers.notes import note
from napari_egsis.plugin.metrics.controller import MetricsController


@pytest.fixture
def controller(viewer, clock):
    controller = MetricsController(viewer, clock)
    controller.result = viewer.add_labels(np.array([[1, 2, 2, 2, 1, 1]] * 2), scale=(3, 3))
    controller.truth = viewer.add_labels(np.array([[0, 0, 255, 255, 128, 255]] * 2), name="truth")
    controller.show_errors = True
    clock.settle()
    return controller


def test_scores_and_errors_follow_either_layer(viewer, clock, controller):
    assert controller.scores.table.loc["Mean", "iou"] == 2 / 4
    assert "object: result 2 = truth 255; left out: truth 128" in controller.status
    assert viewer.layers["errors"].data[0].tolist() == [0, 1, 0, 0, 0, 2]
    assert viewer.layers["errors"].scale.tolist() == [3, 3]
    for layer, column, value, expected in (
        (controller.result, 5, 2, 3 / 4),
        (controller.truth, 1, 255, 1),
    ):
        layer.data_setitem((np.arange(2), np.full(2, column)), value)
        clock.settle()
        assert controller.scores.table.loc["Class 255", "iou"] == expected
    controller.mixed = "foreground"
    controller.update()
    clock.settle()
    assert controller.scores.table.loc["Mean", "iou"] == 4 / 5


def test_the_baseline_and_the_agreement_of_two_truths(viewer, clock, controller):
    controller.seeds = viewer.add_labels(np.array([[1, 0, 0, 0, 0, 2]] * 2))
    controller.references = [viewer.add_labels(np.array([[0, 0, 0, 0, 1, 1]] * 2))]
    clock.settle()
    truths = controller.truth.data, controller.references[0].data
    means = [
        np.mean([egsis.score(labels, truth).iou for truth in truths])
        for labels in (controller.result.data, egsis.nearest_seed(controller.seeds.data))
    ]
    table = controller.csv_table().set_index("row").loc[["Mean", "Floor", "Ceiling"]]
    assert table["iou"].tolist() == [*means, 1 / 3]
    assert table["method_name"].tolist() == [
        "Layer 'Labels'",
        "Image-blind baseline",
        "References' agreement",
    ]


def test_no_stale_score_outlives_a_problem(viewer, clock, controller):
    controller.truth.data = controller.truth.data.T
    clock.settle()
    assert "'truth' is (6, 2)" in controller.status
    assert controller.scores is None
    assert "errors" not in viewer.layers


def test_what_is_erased_from_a_result_is_background(viewer, clock, controller):
    note(controller.result, role="result")
    controller.result.data = np.array([[0, 0, 2, 2, 0, 2], [1, 0, 2, 2, 0, 2]])
    clock.settle()
    assert controller.scores.table.loc["Mean", "iou"] == 1


def test_a_question_is_shown_and_answered(clock, controller):
    controller.truth.data = np.array([[0, 255, 15, 15, 255, 0]] * 2)
    clock.settle()
    assert controller.scores is None
    assert 'Say which with "ignored label"' in controller.status
    controller.void = "255"
    controller.update()
    clock.settle()
    assert controller.scores.table.loc["Mean", "iou"] == 1


def test_distances_follow_mixed_units(clock, controller):
    controller.result.data, controller.truth.data = (np.indices((9, 9))[0] > n for n in (2, 5))
    controller.result.scale, controller.result.units = (2, 500), ("um", "nm")
    clock.settle()
    assert controller.scores.table.loc["Mean", "hd95"] == 6000
    assert "HD95 is in nm" in controller.status


def test_a_truth_that_lies_flipped_is_refused(clock, controller):
    controller.truth.scale = (1, -1)
    clock.settle()
    assert "different orientations" in controller.status
