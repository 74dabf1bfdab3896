import numpy as np
import pytest

import napari_egsis as egsis
from tests.support import disc, iou

FIRST, SECOND = disc((60, 100), (30, 25), 14), disc((60, 100), (30, 70), 12)
IMAGE = 100 + 50 * (FIRST | SECOND) + np.random.default_rng(0).normal(0, 2, FIRST.shape)


@pytest.fixture
def mark(controller, clock, start):
    seeds = start(IMAGE, scale=(0.5, 0.5), units="um")

    def strokes(column):
        seeds.brush_size = 5
        seeds.paint((30, column), 2)
        seeds.paint((5, 50), 1)
        clock.settle()

    return strokes


def test_objects_are_kept_protected_measured_and_taken_back(viewer, controller, do, mark):
    for column in (25, 70):
        mark(column)
        strokes = controller.selection.seeds.data.copy()
        do(controller.keep)
        assert not controller.selection.seeds.data.any()
    kept = viewer.layers["image objects"]
    np.testing.assert_array_equal(kept.data, FIRST + 2 * SECOND)
    assert controller.objects["area (micrometer²)"].tolist() == [FIRST.sum() / 4, SECOND.sum() / 4]
    assert controller.objects["mean intensity"].tolist() == pytest.approx([150, 150], abs=0.5)
    do(controller.undo_keep)
    np.testing.assert_array_equal(kept.data, FIRST)
    np.testing.assert_array_equal(controller.selection.seeds.data, strokes)
    mark(25)
    np.testing.assert_array_equal(viewer.layers["image result"].data, 1 + SECOND)


def test_with_the_images_reach_each_piece_is_an_object(controller, do, mark):
    do(setattr, controller, "settings", egsis.Settings(reach="image"))
    mark(25)
    do(controller.keep)
    assert "Kept objects 1 to 2" in controller.status


def test_nothing_to_keep_or_take_back(viewer, controller, do, mark):
    for action, message in (
        (controller.keep, "no object to keep"),
        (controller.undo_keep, "no kept object"),
    ):
        do(action)
        assert message in controller.status
    assert len(viewer.layers) == 2


def test_edits_are_kept_with_the_object_and_come_back(viewer, controller, do, mark):
    mark(25)
    viewer.layers["image result"].data_setitem(tuple(np.array([[1], [1]])), 2)
    do(controller.keep)
    assert viewer.layers["image objects"].data[1, 1] == 1
    do(controller.undo_keep)
    assert viewer.layers["image result"].data[1, 1] == 2


def test_points_have_the_class_in_hand(viewer, controller, do, mark):
    do(controller.tools.use, "points")
    do(controller.selection.points.add, [30, 25])
    do(controller.tools.choose_class, 1)
    do(controller.selection.points.add, [[5, 50], [30, 70]])
    for _ in range(2):
        np.testing.assert_array_equal(viewer.layers["image result"].data, 1 + FIRST)
        do(controller.keep)
        assert not len(controller.selection.points.data)
        do(controller.undo_keep)


@pytest.mark.parametrize("kind", ["rectangle", "ellipse", "polygon"])
def test_a_shape_alone_finds_the_object_in_it(viewer, controller, do, mark, kind):
    do(controller.tools.use, "box")
    corners = np.array([(10, 50), (10, 90), (50, 90), (50, 50)])
    do(lambda: controller.selection.shapes.add(corners, shape_type=kind))
    assert iou(viewer.layers["image result"].data, 1 + SECOND) > 0.97
