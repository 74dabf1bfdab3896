"""A small time-lapse in which one cell divides, before anything has recorded the division."""

import numpy as np

from tests.films import film
from tests.plugin.crowd import correct

TIMED = {"axis_labels": ("t", "y", "x")}
IMAGES, LABELS = film(
    lambda t: t < 2 and (30, 30),
    lambda t: t >= 2 and (18, 28 + t),
    lambda t: t >= 2 and (43, 28 + t),
    lambda t: (30, 80 + 3 * t),
    frames=5,
)
"""The ids are 2 for the mother, 3 and 4 for her daughters, and 5 for the other cell."""
MOTHER, UPPER, LOWER = (1, 30, 30), (2, 18, 30), (2, 43, 30)


def other(frame):
    return frame, 30, 80 + 3 * frame


def imported(bench, labels=LABELS, images=IMAGES, **options):
    bench.start(images, **TIMED | options)
    layer = bench.viewer.add_labels(labels, **{n: v for n, v in options.items() if n != "name"})
    bench.do(bench.controller.proofreading.import_from, layer)
    bench.do(bench.viewer.layers.remove, layer)
    np.testing.assert_array_equal(bench.kept.data, labels)
    return bench


def go(bench, frame):
    bench.do(bench.viewer.dims.set_current_step, 0, frame)


def click(bench, *pixels):
    """With the tool that is in the hand, each in its own frame."""
    for pixel in pixels:
        go(bench, pixel[0])
        bench.do(bench.controller.proofreading.draw, np.atleast_2d(pixel).T)


def use(bench, tool, *pixels):
    correct(bench, tool)
    click(bench, *pixels)
