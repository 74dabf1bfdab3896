from dataclasses import replace

import numpy as np
import pytest

from napari_egsis.errors import InputError
from napari_egsis.measuring.plots.plot import ON_PAPER
from napari_egsis.plugin.layers.views.viewpoint import camera_of
from napari_egsis.plugin.summary.controller import SummaryController
from napari_egsis.plugin.summary.view import BOXES, OVER_TIME, PLATE, SCATTER, TABLE
from tests.plugin.crowd import CENTRES, DISKS, crowd, dabs

MARKER = "object of the plot"


def opened(bench):
    summary = SummaryController(bench.viewer, bench.clock)
    summary.set_screen(ON_PAPER, 30)
    bench.clock.settle()
    return summary


@pytest.fixture
def summary(bench, plate):
    bench.open_plate(plate)
    bench.do(bench.workspace.choose, "splitting", lambda a: replace(a, as_objects=True))
    bench.do(bench.seeds.data_setitem, dabs().nonzero(), dabs()[dabs() > 0])
    return opened(bench)


def click(bench, summary, row):
    summary.click(*summary.plot.places()[summary.plot.rows == row][0])
    bench.clock.settle()
    return bench.workspace.present.image.name


def test_clicks_go_to_wells_and_objects_and_only_work_outdates_the_summary(bench, summary):
    assert summary.status.startswith("'objects': 11 objects in 4 images of 3 wells. These images")
    assert summary.view["kind"] == PLATE
    assert summary.view.rows["count"].fillna(-1).tolist() == [9, 2, -1]
    assert [click(bench, summary, row)[:6] for row in (1, 0, 0)] == ["B02_s1", "A01_s1", "A01_s2"]
    with pytest.raises(InputError, match="C03"):
        click(bench, summary, 2)
    bench.do(summary.choose, "kind", SCATTER)
    assert click(bench, summary, 10)[:6] == "B02_s1"
    place = summary.view.summaries.objects.loc[10, ["centroid_y", "centroid_x"]]
    assert camera_of(bench.viewer).center[1:] == pytest.approx(place.tolist(), abs=1)
    assert bench.viewer.layers[MARKER].extent.world.mean(axis=0) == pytest.approx(
        place.tolist(), abs=1
    )
    bench.go_to(summary.view.summaries.images["image"][0])
    assert MARKER not in bench.viewer.layers
    assert not summary.outdated

    bench.paint(bench.seeds, np.s_[60:62, 60:70], 1)
    assert summary.status.startswith("The project has changed")
    bench.do(bench.workspace.undo)
    assert not summary.outdated


def test_a_plate_map_joins_at_once_and_can_be_undone(bench, summary, tmp_path):
    summary.choose("kind", TABLE)
    summary.load_plate_map(tmp_path / "map.csv")
    assert not summary.runner.busy
    assert summary.listing.table["dose"].tolist()[:2] == [10, 0.5]
    assert "The plate map lacks these wells: C03." in summary.status
    assert not summary.outdated
    summary.save_tables(tmp_path / "tables")
    bench.do(bench.controller.applying.apply_to_all, tmp_path / "run")
    for name in ("wells.csv", "images.csv", "classes.csv"):
        assert (tmp_path / "tables" / name).read_bytes() == (
            tmp_path / "run/summaries" / name
        ).read_bytes()
    bench.do(summary.choose, "kind", BOXES)
    assert summary.view["group"] == "drug"
    bench.do(bench.workspace.undo)
    assert summary.view["group"] == "well"


def test_a_point_of_a_time_lapse_goes_to_its_frame(bench, tmp_path):
    frames = np.stack([crowd(), crowd(1, DISKS[:3])])
    bench.start(frames, np.stack([dabs(), 0 * dabs()]), {"job": "find"}, axis_labels=tuple("tyx"))
    summary = opened(bench)
    assert summary.listing.table["count"].tolist() == [6, 3]
    bench.do(summary.choose, "kind", BOXES)
    bench.do(summary.choose, "frame", 1)
    assert len(summary.plot.rows) == 3
    click(bench, summary, 0)
    assert bench.viewer.dims.current_step[0] == 1
    assert tuple(np.round(camera_of(bench.viewer).center[1:])) in CENTRES
    bench.do(summary.choose, "kind", OVER_TIME)
    for row, frame in ((0, 0), (8, 1)):
        click(bench, summary, row)
        assert bench.viewer.dims.current_step[0] == frame
        assert f"object {summary.view.rows['id'][row]}, frame {frame}" in summary.status

    bench.do(summary.choose, "kind", TABLE)
    bench.do(summary.choose, "rows", "tracks")
    assert sorted(summary.listing.table["detections"]) == [1, 1, 1, 2, 2, 2]
    bench.do(summary.go_to, 0)
    assert bench.viewer.dims.current_step[0] == 0
    summary.save_tables(tmp_path)
    assert summary.status.startswith("Saved images.csv, classes.csv, tracks.csv")


def test_nothing_to_summarise_and_cancelling_are_said(bench):
    summary = opened(bench)
    assert summary.view is None
    assert "Segment an image first" in summary.status
    bench.start(crowd(), dabs(), {"job": "find"})
    summary.update()
    bench.do(summary.cancel)
    assert summary.view is None
    assert summary.status.startswith("Cancelled")
