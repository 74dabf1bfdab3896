"""In a stack that is taken plane by plane, what is shown is up to date, and is what is kept."""

import numpy as np
import pytest

from tests.plugin.bench import two_discs


@pytest.fixture(autouse=True)
def _stack(bench):
    bench.start(np.array([two_discs(n) for n in range(5)]))


def mark(bench, plane, label=2):
    bench.do(bench.viewer.dims.set_current_step, 0, plane)
    bench.paint(bench.seeds, np.s_[plane, 28:33, 22:28], label)
    bench.paint(bench.seeds, np.s_[plane, 3:7, 48:53], 1)


def test_what_is_kept_is_what_was_shown(bench):
    mark(bench, 2)
    bench.choose(stack="present plane")
    shown = bench.result.data == 2
    bench.do(bench.controller.keep)
    np.testing.assert_array_equal(bench.kept.data, shown)


def test_marks_on_planes_without_a_result_outlast_keeping(bench):
    bench.choose(stack="present plane")
    mark(bench, 0)
    bench.paint(bench.seeds, (3, 30, 70), 2)
    bench.do(bench.tools.use, "points", 2)
    bench.do(bench.points.add, [[0, 30, 20], [4, 30, 70]])
    bench.do(bench.controller.keep)
    assert np.argwhere(bench.seeds.data).tolist() == [[3, 30, 70]]
    assert bench.points.data.tolist() == [[4, 30, 70]]


def test_planes_that_are_not_on_screen_follow_a_change(bench):
    bench.choose(stack="present plane")
    for plane in (1, 3):
        mark(bench, plane, 3)
    bench.do(bench.tools.choose_class, 3)
    bench.do(bench.tools.remove_class)
    assert not bench.result.data.any()
