"""The plots of summaries: what they draw, and where a click leads."""

import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.cbook import boxplot_stats
from PIL import Image

from napari_egsis.errors import InputError
from napari_egsis.io.plate_map import PlateMap
from napari_egsis.measuring.plots.categories import categories_of
from napari_egsis.measuring.plots.plate import heat_map
from napari_egsis.measuring.plots.plot import picture_of, save_plot
from napari_egsis.measuring.plots.points import box_plot, box_statistics, scatter_plot
from napari_egsis.measuring.plots.report import readouts, report_plots
from napari_egsis.measuring.summaries import ImageInfo, summarise

ODD = r"_$\frac$ <script>"
IMAGES = [
    ImageInfo("damaged", "A01", 1, "It is damaged."),
    ImageInfo("a", "A01", 2),
    ImageInfo("b", "C05", 1),
    ImageInfo("empty", "D02", 1),
    ImageInfo("lost", "H12", 1, "It is missing."),
]
OBJECTS = pd.DataFrame(
    {"image": ["a", "a", "b"], "class": ["cell", ODD, "cell"], "area": [1.0, 5, 9], ODD: [3, 1, 2]}
)


@pytest.fixture(scope="module")
def summaries():
    return summarise(OBJECTS, IMAGES, ["cell", ODD], "micrometer")


def test_failed_absent_empty_and_zero_wells_look_different_and_a_click_finds_them(summaries):
    plot = heat_map(summaries.wells, f"share_{ODD}")
    picture = np.array(Image.open(io.BytesIO(picture_of(plot.figure, "png", 60))))
    places = plot.places()
    assert [plot.row_at(*place) for place in plot.places((0.45, -0.45))] == [0, 1, 2, 3]
    absent = plot.places((1, 0))[0]
    assert plot.row_at(*absent) is None
    columns, rows = (np.array([*places, absent]) * picture.shape[1::-1]).astype(int).T
    looks = [picture[y - 4 : y + 5, x - 4 : x + 5] for y, x in zip(rows, columns, strict=True)]
    assert len({tuple(look.mean(axis=(0, 1)) // 8) for look in looks}) == 5


@pytest.mark.parametrize(("well", "columns"), [("B02", 12), ("A13", 24), ("AF01", 48)])
def test_the_plate_is_large_enough_for_its_wells(well, columns):
    plot = heat_map(pd.DataFrame({"well": [well], "drug": [ODD]}), "drug")
    assert np.ptp(plot.figure.axes[0].get_xlim()) == columns


def test_a_large_table_is_thinned_but_keeps_its_outlier():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40_000, 2)), columns=["x", "y"])
    table.loc[123], table.loc[5, "x"] = (30, 30), np.nan
    plot = scatter_plot(table, "x", "y")
    plot.figure.draw_without_rendering()
    assert len(plot.rows) < 12_000
    assert "of 39,999 points" in plot.figure.axes[0].get_title("right")
    assert plot.row_at(*plot.places()[plot.rows == 123][0]) == 123
    assert plot.row_at(0.3, 0.2) is None


def test_boxes_agree_with_matplotlib():
    random = np.random.default_rng(0)
    values, codes = random.lognormal(size=200), random.integers(0, 3, 200)
    found = np.transpose(box_statistics(values, codes, 4))
    for code in range(3):
        (own,) = boxplot_stats(values[codes == code])
        assert found[code] == pytest.approx(
            [own[k] for k in ("whislo", "q1", "med", "q3", "whishi")]
        )
    assert np.isnan(found[3]).all()


@pytest.mark.parametrize(
    ("values", "names"),
    [
        ([10, 0.5, np.nan, 2], ["0.5", "2", "10", "(none)"]),
        (["10 µM", "500 nM", None, "2 uM"], ["500 nM", "2 uM", "10 µM", "(none)"]),
        (["day 10", "Day 1", "mock", "day 2"], ["Day 1", "day 2", "day 10", "mock"]),
    ],
)
def test_doses_are_in_numeric_order(values, names):
    codes, found = categories_of(pd.Series(values))
    assert (codes.tolist(), found) == ([2, 0, 3, 1], names)


def test_odd_names_stay_text_in_saved_plots(summaries, tmp_path):
    save_plot(box_plot(summaries.objects, ODD, "class").figure, tmp_path / "a.SVG")
    tags = {element.tag for element in ElementTree.parse(tmp_path / "a.SVG").iter()}
    assert not any("script" in tag for tag in tags)
    figure = scatter_plot(summaries.objects, "area", ODD, "class").figure
    save_plot(figure, tmp_path / "a.png")
    assert ODD in [text.get_text() for text in figure.legends[0].get_texts()]
    with Image.open(tmp_path / "a.png") as picture:
        assert picture.size == (1200, 760)
    with pytest.raises(InputError, match="must end in"):
        save_plot(figure, tmp_path / "a.jpg")


def test_a_table_without_rows_gives_empty_plots(summaries):
    none = summaries.objects[:0]
    for plot in (box_plot(none, "area", "class"), scatter_plot(none, "area", "area", "class")):
        assert plot.row_at(0.5, 0.5) is None


def test_the_report_links_each_well_to_an_image_with_a_result(summaries):
    assert readouts(summaries) == [f"share_{ODD}", f"median_{ODD}", "count"]
    links = {title: links for title, _, links in report_plots(summaries)}["count of each well"]
    assert [(link.image, link.text) for link in links] == [
        *((1, "A01: 2"), (2, "C05: 1"), (3, "D02: 0"), (4, "H12: no value"))
    ]
    assert links[1].left == pytest.approx(links[0].left + 4 * links[0].width, abs=0.1)
    assert links[1].top == pytest.approx(links[0].top + 2 * links[0].height, abs=0.1)


def test_the_report_shows_a_time_lapse_over_time_and_regions_by_treatment():
    timed = summarise(OBJECTS[["image"]].assign(frame=[0, 1, 0]), [*map(ImageInfo, "ab")], [], "")
    title, _, links = report_plots(timed)[0]
    assert title == "count of each image over time"
    assert sorted(link.image for link in links) == [0, 0, 2]
    regions = OBJECTS.assign(share=0.1)[::2]
    plate_map = PlateMap(("drug",), (("A01", ("x",)), ("C05", ("y",))))
    plots = report_plots(summarise(regions, IMAGES, ["cell"], "pixel", plate_map))
    assert [plot.title for plot in plots] == [
        *("share_cell of each well", "share_cell of the wells by drug")
    ]
