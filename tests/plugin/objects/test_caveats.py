"""The table and its exports say so when the Segment dock's objects are outdated or too few."""

from dataclasses import replace

import numpy as np
import pytest

from napari_egsis.plugin.objects.controller import ObjectsController
from napari_egsis.project.edits.definitions import add_class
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
    assert table.status.startswith(f"{OUTDATED} Press 'Run'")
    bench.do(table.session.exporting.image, tmp_path / "a.csv")
    assert OUTDATED in table.status
    bench.do(bench.controller.segment)
    assert table.status.startswith("2 objects")
    bench.paint(bench.seeds, np.s_[55, :9], 1)
    assert OUTDATED in table.status


def test_the_projects_table_is_up_to_date_and_names_the_left_out(bench, table, tmp_path):
    def saved():
        bench.do(table.session.exporting.project, tmp_path / "all.csv")
        return table.status

    start(bench, "classify", two_discs(), name="a", scale=(2, 2))
    bench.start(two_discs(1), name="b", scale=(2, 2))
    assert saved() == "Exported 4 objects of 2 images to all.csv."
    bench.choose(settings=replace(bench.workspace.present.settings, min_size=10**5))
    assert bench.caveats(bench.workspace.project.annotations[0]) == [OUTDATED]
    assert saved() == "Exported 1 object of 2 images to all.csv."  # The painted one stays.
    bench.choose(job="find")
    bench.do(bench.controller.segment)
    assert "no objects in the set 'objects': 'b'" in saved()


def test_a_series_says_how_few_frames_are_segmented(bench, table, tmp_path):
    start(bench, "classify", np.stack([two_discs()] * 3), axis_labels=("t", "y", "x"))
    assert table.status.startswith("Only 1 of 3 frames is segmented. Press 'Run'")
    assert "2 objects in 1 frame." in table.status
    for name in ("a.csv", "a.geojson", "a.tif"):
        bench.do(table.session.exporting.image, tmp_path / name)
        assert f"to {name}. Only 1 of 3" in table.status
    bench.do(table.session.exporting.project, tmp_path / "a.csv")
    assert table.status == "Exported 6 detections of 1 image to a.csv."
    bench.do(bench.controller.segment)
    assert table.status.startswith("2 tracks, 6 detections.")


def test_an_outline_has_a_row_before_it_is_kept(bench, table):
    bench.start(two_discs())
    bench.mark(25)
    bench.do(bench.controller.keep)
    bench.mark(70)
    assert table.status.startswith("2 objects. The outline that you have not kept yet is included")
    bench.do(table.go_to, 1)
    assert bench.viewer.layers["selected object"].data.any()
    bench.do(bench.workspace.edit, add_class, "dog")
    bench.do(table.set_class, 1, table.classes["dog"])
    assert bench.class_names() == {1: "object", 2: "dog"}
    bench.do(bench.workspace.undo)
    assert (bench.class_names(), len(table.table)) == ({1: "object"}, 2)


def test_regions_are_in_the_table(bench, table):
    bench.start(two_discs(), choices={"job": "regions"})
    bench.mark(25)
    assert (table.status.startswith("1 region."), table.classes) == (True, {})
    assert table.table["share"].tolist() == [np.mean(bench.result.data == 2)]
