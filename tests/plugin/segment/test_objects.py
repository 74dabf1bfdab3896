"""Keeping objects, editing the result by hand, and undoing either."""

import numpy as np
import pytest

from napari_egsis.project.classes import Class
from tests.plugin.bench import LEFT, RIGHT, two_discs
from tests.support import disc, iou


@pytest.fixture(autouse=True)
def _image(bench):
    bench.start(two_discs(), scale=(0.5, 0.5), units="um")


def test_objects_are_kept_protected_and_taken_back(bench):
    for column in (25, 70):
        bench.mark(column)
        strokes = bench.seeds.data.copy()
        bench.do(bench.controller.keep)
        assert not bench.seeds.data.any()
    np.testing.assert_array_equal(bench.kept.data, LEFT + 2 * RIGHT)
    bench.do(bench.controller.undo)
    assert "Undid keeping" in bench.status
    np.testing.assert_array_equal(bench.kept.data, LEFT)
    np.testing.assert_array_equal(bench.seeds.data, strokes)
    bench.mark(25)
    np.testing.assert_array_equal(bench.result.data, 1 + RIGHT)


def test_kept_objects_follow_their_classes_name(bench):
    bench.mark(25)
    bench.do(bench.controller.keep)
    bench.do(bench.tools.edit_class, Class(2, "cell", "#ff0000"))
    assert bench.class_names() == {1: "cell"}


def test_a_selected_point_does_not_lend_its_class_to_the_next(bench):
    bench.do(bench.tools.use, "points")
    bench.do(bench.points.add, [30, 25])
    bench.do(bench.tools.choose_class, 1)
    bench.points.mode, bench.points.selected_data = "select", {0}
    bench.do(setattr, bench.points, "mode", "add")
    bench.do(bench.points.add, [5, 50])
    assert [point.label for point in bench.workspace.present.points] == [2, 1]


def test_when_finding_all_each_piece_is_an_object(bench):
    bench.choose(job="find")
    bench.mark(25)
    bench.do(bench.controller.keep)
    assert "Kept objects 1 to 2" in bench.status


def test_nothing_to_keep(viewer, bench):
    bench.do(bench.controller.keep)
    assert "no object to keep" in bench.problem
    assert len(viewer.layers) == 2
    bench.mark(25)
    assert not bench.problem


def test_with_live_off_the_newest_strokes_are_kept_too(bench):
    bench.mark(25)
    bench.choose(live=False)
    bench.mark(70)
    bench.do(bench.controller.keep)
    np.testing.assert_array_equal(bench.kept.data, LEFT | RIGHT)


def test_a_stroke_that_overtakes_keeping_is_not_wiped(bench, clock):
    bench.mark(25)
    bench.controller.keep()
    bench.seeds.paint((30, 70), 2)
    clock.settle()
    np.testing.assert_array_equal(bench.kept.data, LEFT)
    assert (bench.seeds.data[30, 25], bench.seeds.data[30, 70], bench.problem) == (0, 2, "")


def test_erasing_that_overtakes_keeping_calls_it_off(bench, clock):
    bench.mark(25)
    bench.controller.keep()
    bench.seeds.paint((28, 22), 0)
    clock.settle()
    assert bench.kept is None
    assert "Nothing was kept" in bench.problem


def test_edits_are_kept_and_come_back_after_the_next_object_was_marked(bench):
    bench.mark(25)
    bench.paint(bench.result, trim := np.s_[20:25, 20:30], 1)
    edited = bench.result.data.copy()
    bench.do(bench.controller.keep)
    assert not bench.kept.data[trim].any()
    bench.mark(70)
    for _ in range(3):
        bench.do(bench.seeds.undo)
    np.testing.assert_array_equal(bench.result.data, edited)


def test_an_undone_edit_pins_nothing(bench):
    bench.mark(25)
    bench.paint(bench.result, dab := np.s_[22:26, 66:74], 2)
    bench.mark(70)
    for _ in range(2):
        bench.do(bench.result.undo)
    assert (bench.result.data[dab] == 1).all()
    bench.mark(70)
    np.testing.assert_array_equal(bench.result.data, 1 + (LEFT | RIGHT))
    assert "edits" not in bench.status


@pytest.mark.parametrize("way", ["paint", "paint_polygon", "data_setitem"])
def test_all_that_is_painted_into_the_result_is_held(bench, way):
    """Also where the result had that label already."""
    bench.mark(25)
    bench.mark(70)
    dab, bench.result.brush_size = disc(LEFT.shape, (30, 82), 4), 11
    corners = [(24, 76), (24, 88), (36, 88), (36, 76)]
    where = {"paint": (30, 82), "paint_polygon": corners, "data_setitem": dab.nonzero()}[way]
    bench.do(getattr(bench.result, way), where, 2)
    bench.paint(bench.seeds, np.s_[28:33, 67:73], 1)
    assert (bench.result.data[dab] == 2).all()
    assert bench.result.data[30, 62] == 1


def test_points_have_the_class_in_hand(bench):
    bench.do(bench.tools.use, "points")
    bench.do(bench.points.add, [30, 25])
    bench.do(bench.tools.choose_class, 1)
    bench.do(bench.points.add, [[5, 50], [30, 70]])
    for _ in range(2):
        np.testing.assert_array_equal(bench.result.data, 1 + LEFT)
        bench.do(bench.controller.keep)
        assert not len(bench.points.data)
        bench.do(bench.controller.undo)


@pytest.mark.parametrize("kind", ["rectangle", "ellipse", "polygon"])
def test_a_shape_alone_finds_the_object_in_it(bench, kind):
    bench.do(bench.tools.use, "box")
    corners = np.array([(10, 50), (10, 90), (50, 90), (50, 50)])
    bench.do(lambda: bench.shapes.add(corners, shape_type=kind))
    assert iou(bench.result.data, 1 + RIGHT) > 0.97
