"""'Apply to all' with a classifier that parts objects: their table, and the user's proofreading."""

from dataclasses import replace

import dask.array
import numpy as np
import pandas as pd
import pytest
import tifffile

from napari_egsis.core.objects import Row, Status
from napari_egsis.io.formats.endings import open_source
from napari_egsis.project.edits.objects import delete, with_objects, without_proofreading
from napari_egsis.project.edits.setup import with_window
from napari_egsis.workflows.applying.corrections import Corrections
from tests.plugin.segment.test_classifying import WELLS, paint, predicting, run_command
from tests.support import save


def change(bench, function):
    bench.do(bench.workspace.choose, "a change", function)


def test_results_and_table_have_the_proofreading_and_the_ids_on_screen(
    bench, tmp_path, monkeypatch, capsys
):
    for name in "ab":
        save(tmp_path / "in" / f"{name}.tif", WELLS[name].image)
    out, job = tmp_path / "out", bench.controller.applying
    out.mkdir()
    (out / "objects.csv").write_text("mine")

    def applied():
        bench.do(job.apply_to_all, out)
        assert bench.problem == ""
        return pd.read_csv(out / "objects.csv").groupby("image")["id"].agg(list).to_dict()

    bench.open_plate(tmp_path / "in")
    change(bench, lambda a: replace(a, as_objects=True))
    paint(bench, WELLS["a"].seeds)
    bench.go_to("b")
    objects = bench.workspace.present.objects.labels.read()
    objects[objects == 1], objects[objects == 3], objects[:3, :3] = 0, 2, 40
    change(bench, lambda a: with_objects(a, objects))
    assert applied() == {"a": [1, 2, 3, 4], "b": [2, 4, 40]}
    assert np.array_equal(open_source(out / "b.ome.zarr").read(), objects)
    assert [path.read_text() for path in out.glob("earlier-*/objects.csv")] == ["mine"]
    page, table = (out / "report.html").read_text(), (out / "objects.csv").read_bytes()
    assert ("They have 7 objects" in page, page.count("Proofread.")) == (True, 1)
    bench.save(tmp_path / "work.egsis")
    for line in (job.command, predicting(tmp_path / "in", out, "--table", out / "objects.csv")):
        assert "0 written, 2 up to date" in run_command(monkeypatch, capsys, line)
        assert (out / "objects.csv").read_bytes() == table
    change(bench, lambda a: delete(a, [4]))
    assert applied()["b"] == [2, 40]
    change(bench, lambda a: without_proofreading(a))
    assert applied()["b"] == [1, 2, 3, 4]


def test_results_follow_the_ids_on_screen_and_no_table_outlasts_them(bench, tmp_path):
    save(tmp_path / "in" / "a.tif", WELLS["a"].image)
    out, job = tmp_path / "out", bench.controller.applying
    job.kind = "tif"
    bench.open_plate(tmp_path / "in")
    change(bench, lambda a: replace(a, as_objects=True))
    paint(bench, WELLS["a"].seeds)
    for _ in range(2):
        present, old = bench.workspace.present, bench.workspace.present.objects
        ids = np.where(old.labels.read(), 2 * old.labels.read() + 5, 0)
        classes = {2 * number + 5: row for number, row in old.rows.items()}
        renumbered = old.changed(classes, labels=old.labels.write(ids))
        bench.do(bench.workspace.set_result, replace(present, objects=renumbered))
        bench.do(job.apply_to_all, out)
        assert np.array_equal(open_source(out / "a.tif").read(), ids)
        assert pd.read_csv(out / "objects.csv")["id"].tolist() == sorted(classes)
    page = (out / "report.html").read_text()
    assert f"{len(classes)} objects" in page
    assert "Proofread." not in page
    change(bench, lambda a: replace(a, as_objects=False))
    bench.do(job.apply_to_all, out)
    assert [path.parent.name[:8] for path in out.rglob("objects.csv")] == ["earlier-"]


def test_corrections_outside_the_window_reach_a_lazy_result(bench, tmp_path):
    image = np.zeros((3, 2, 20, 900), np.uint8)
    tifffile.imwrite(tmp_path / "s.tif", image, ome=True, metadata={"axes": "TCYX"})
    bench.open(tmp_path / "s.tif")
    bench.choose(job="classify", stack="each plane")
    bench.paint(bench.seeds, np.s_[..., 0, :9], 1)
    whole = replace(bench.workspace.present, as_objects=True)
    predicted = np.zeros((3, 20, 900), np.uint32)
    for number, (frame, x) in enumerate([(0, 10), (1, 10), (1, 95), (1, 400), (1, 880)], 1):
        predicted[frame, 5:15, x : x + 10] = number
    kept, rejected = 7 * (np.roll(predicted, 1, axis=2) == 3), 2 * (predicted == 5)
    rows = {7: Row(3, Status.ACCEPTED), 9: Row(2)}
    stores = {"labels": kept + 9 * (predicted == 2), "rejected": rejected}
    stores = {
        name: whole.strokes.write(one.reshape(whole.grid.shape)) for name, one in stores.items()
    }
    whole = replace(whole, objects=whole.objects.changed(rows, **stores))
    view = with_window(whole, replace(whole.grid, window=(*whole.grid.window[:-1], (0, 100))))
    proofread = Corrections.of([view], {3: "mine"})
    assert proofread.checksum == Corrections.of([whole], {3: "mine"}).checksum
    lazy = dask.array.from_array(predicted, (1, 8, 100))
    labels, runs, mothers = proofread.apply(lazy, {"a": [[1, 5]]}, {4: 1})
    assert mothers == {12: 10}
    expected = np.array([0, 10, 9, 0, 12, 0])[predicted] + kept
    assert np.array_equal(labels.compute(), expected)
    assert runs == {"mine": [[7, 7]], "a": [[9, 13]]}


@pytest.mark.parametrize("folder", [True, False])
def test_a_file_that_is_open_twice_and_as_a_link_counts_once(bench, tmp_path, folder):
    image = save(tmp_path / "in" / "a.tif", WELLS["a"].image)
    (tmp_path / "in" / "other").mkdir()
    (link := tmp_path / "in" / "other" / "link.tif").hardlink_to(image)
    if folder:
        bench.open_plate(tmp_path / "in")
    else:
        bench.open(image)
        bench.choose(job="classify")
    change(bench, lambda a: replace(a, as_objects=True))
    paint(bench, WELLS["a"].seeds)
    bench.open(image)
    bench.open(link)
    bench.do(bench.controller.applying.apply_to_all, tmp_path / "out")
    named = "link: It is the same file as a, or an exact copy, so the table has no rows for it."
    assert bench.problem == named
    assert len(list(tmp_path.glob("out/*.zarr"))) == 2
    assert pd.read_csv(tmp_path / "out/objects.csv")["image"].tolist() == ["a"] * 4
