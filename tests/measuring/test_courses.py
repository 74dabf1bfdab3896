"""Plots over time: their lines, their means, and where a click leads."""

import numpy as np
import pandas as pd
import pytest

from napari_egsis.errors import InputError
from napari_egsis.measuring.plots.courses import time_plot
from napari_egsis.measuring.plots.plot import picture_of
from napari_egsis.measuring.plots.report import report_plots
from napari_egsis.measuring.summaries import ImageInfo, summarise

FAMILY = pd.DataFrame(
    [(2, 2, 1, 4), (1, 0, 0, 8), (1, 1, 0, 10), (3, 2, 1, 6), (2, 3, 1, np.nan), (4, 0, 0, 2)],
    columns=["id", "frame", "predecessor", "area"],
).assign(time_seconds=lambda table: np.array([0, 60, 240, 300])[table["frame"]])


def lines(plot):
    return [line.tolist() for line in plot.figure.axes[0].collections[0].get_segments()]


def means(plot):
    return [line.get_xydata().tolist() for line in plot.figure.axes[0].lines]


def test_daughters_continue_their_mother_and_a_click_between_points_takes_the_nearer():
    plot = time_plot(FAMILY, "area")
    assert plot.figure.axes[0].get_xlabel() == "time (min)"
    assert lines(plot) == [[[0, 8], [1, 10]], [[1, 10], [4, 4]], [[1, 10], [4, 6]], [[0, 2]]]
    assert means(plot) == [[[0, 5], [1, 10], [4, 5]]]
    picture_of(plot.figure, "png", 30)
    places = dict(zip(plot.rows, plot.places(), strict=True))
    clicks = [places[2] + share * (places[0] - places[2]) for share in (0.3, 0.7)]
    assert [plot.row_at(*place) for place in (*clicks, places[5], (0.5, 0.8))] == [2, 0, 5, None]
    assert means(time_plot(FAMILY, "area", selected=3))[1] == [[1, 10], [4, 6]]


def test_of_many_tracks_a_sample_and_the_outlier_are_drawn_and_the_means_are_of_all():
    ids, frames = np.divmod(np.arange(6000), 3)
    table = pd.DataFrame({"id": ids + 1, "frame": frames, "area": 1.0 * ids, "class": ids % 2})
    table.loc[3001, "area"] += 10_000
    plot = time_plot(table, "area", "class")
    assert len(lines(plot)) == 200
    assert 3001 in plot.rows
    assert means(plot) == [[[0, 999], [1, 1009], [2, 999]], [[0, 1000], [1, 1000], [2, 1000]]]


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ([2, 12, 22], [[1, 5], [11, 6], [21, 7]]),  # The second image is taken a little later.
        ([0, 20, 40], [[10 / 3, 11 / 3], [20, 6.5], [40, 12]]),  # It is taken half as often.
        ([np.nan] * 3, [[0, 5], [1, 6], [2, 7]]),  # It has no times, so both are in frames.
    ],
)
def test_images_are_averaged_at_the_same_time(times, expected):
    table = pd.DataFrame({"image": list("aaabbb"), "frame": [0, 1, 2] * 2})
    table = table.assign(time_seconds=[0, 10, 20, *times], count=[0, 1, 2, 10, 11, 12])
    np.testing.assert_allclose(means(time_plot(table, "count"))[0], expected)


def test_an_empty_frame_counts_0_at_its_time_and_one_that_was_not_searched_is_left_out():
    info = ImageInfo("a", frames=5, times=[0, 60, 240, 300, 360], first_frame=1)
    found = summarise(FAMILY.query("frame > 0"), [info], [], "pixel")
    assert lines(time_plot(found.images, "count")) == [[[1, 1], [4, 2], [5, 1], [6, 0]]]
    titles = [plot.title for plot in report_plots(found)]
    assert titles == ["count of each image over time", "area of each track over time"]


def test_no_values_and_no_frames_are_said():
    plot = time_plot(FAMILY.assign(area=np.nan), "area")
    assert plot.figure.axes[0].get_title("right") == "There are no values"
    assert plot.row_at(0.5, 0.5) is None
    with pytest.raises(InputError, match="time-lapse"):
        time_plot(FAMILY.drop(columns="frame"), "area")
