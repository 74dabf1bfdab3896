"""The table and its exports say so when the Segment dock's objects are outdated or too few."""

from dataclasses import replace

import numpy as np
import pytest

from napari_egsis.io.outlines.formats import GEOJSON
from napari_egsis.plugin.objects.controller import ObjectsController
from napari_egsis.workflows.caveats import OUTDATED
from tests.plugin.bench import two_discs


@pytest.fixture
def table(bench):
    return ObjectsController(bench.viewer, bench.clock)


def part(bench, parting):
    bench.choose(settings=replace(bench.workspace.present.settings, parting=parting))


def start(bench, job, image, **options):
    bench.start(image, choices={"job": job}, **options)
    bench.do(bench.workspace.choose, "parting", lambda a: replace(a, as_objects=True))
    strokes = np.zeros(bench.seeds.data.shape, np.uint8)
    plane = strokes.reshape(-1, *strokes.shape[-2:])[len(image) // 2 * (image.ndim > 2)]
    plane[28:33, 22:28], plane[3:7, 10:90] = 2, 1
    bench.do(bench.seeds.data_setitem, strokes.nonzero(), strokes[strokes > 0])


def test_with_live_off_the_table_says_that_it_is_outdated(bench, table, tmp_path):
    start(bench, "find", two_discs())
    assert table.status.startswith("2 objects")
    bench.choose(live=False)
    part(bench, 0.5)
    assert table.status.startswith(f"{OUTDATED} Press Segment")
    bench.do(table.save_table, tmp_path / "a.csv")
    assert OUTDATED in table.status
    bench.do(bench.controller.segment)
    assert table.status.startswith("2 objects")
    bench.paint(bench.seeds, np.s_[55, :9], 1)
    assert OUTDATED in table.status


def test_one_table_names_the_outdated_and_the_left_out(bench, table, tmp_path):
    def saved():
        bench.do(table.save_project_table, tmp_path / "all.csv")
        return table.status

    start(bench, "classify", two_discs(), name="a", scale=(2, 2))
    bench.start(two_discs(1), name="b", scale=(2, 2))
    assert saved().endswith("They are of 2 images.")
    part(bench, 0.5)
    assert f"\n'a': {OUTDATED}\nGo to each" in saved()
    bench.choose(job="find")
    bench.do(bench.controller.segment)
    assert "for lack of objects: 'b'" in saved()


def test_a_series_says_how_few_frames_are_segmented(bench, table, tmp_path):
    start(bench, "classify", np.stack([two_discs()] * 3), axis_labels=("t", "y", "x"))
    assert table.status.startswith("Only 1 of 3 frames is segmented. Press Segment")
    assert "all frames" not in table.status
    for save in (table.save_table, table.save_project_table):
        bench.do(save, tmp_path / "a.csv")
        assert "Only 1 of 3" in table.status
    bench.do(table.save_outlines, tmp_path / "a.geojson", GEOJSON)
    assert "Only 1 of 3" in table.status
    bench.do(bench.controller.segment)
    assert table.status.startswith("6 objects over all frames")
