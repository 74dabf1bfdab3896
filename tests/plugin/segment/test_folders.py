"""A plate with one file per channel in the dock."""

import shlex
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QApplication

from napari_egsis.io.formats.endings import open_source
from napari_egsis.io.tables import read_csv
from napari_egsis.plugin.workspace.choosing import go_to, on_offer
from napari_egsis.project.edits.objects import with_objects
from tests.assay import CELLS, CENTRES, dabs, marked, positives
from tests.cli.test_folders import WELLS, save_plate
from tests.plugin.bench import Bench
from tests.plugin.segment.test_classifying import paint
from tests.plugin.user import column
from tests.support import STORED, disc_scene, save

PATTERN = "{well}_s{site}.{channel}"


@pytest.fixture
def taught(bench, tmp_path):
    bench.open_plate(save_plate(tmp_path / "work/plate", "{}.{}.tif"), PATTERN)
    bench.do(bench.workspace.choose, "parting", lambda own: replace(own, as_objects=True))
    paint(bench, dabs(12))
    return bench


def test_the_dock_and_its_command_give_one_table(taught, tmp_path):
    for name, count in WELLS.items():
        taught.go_to(name)
        assert np.array_equal(taught.result.data[CENTRES], 2 + positives(count))
    taught.do(taught.controller.applying.apply_to_all, tmp_path / "out")
    table = pd.read_csv(tmp_path / "out/objects.csv")
    assert table.groupby(["well", "site"]).size().tolist() == [25] * 3
    (tmp_path / "out/objects.csv").unlink()
    taught.save(tmp_path / "a.egsis")
    _, *words = shlex.split(taught.controller.applying.command)
    start = "from napari_egsis.cli.commands import main; main()"
    done = subprocess.run([sys.executable, "-c", start, *words], capture_output=True, text=True)
    assert "0 written, 3 up to date" in done.stdout
    assert pd.read_csv(tmp_path / "out/objects.csv").equals(table)


def test_a_moved_project_has_its_grouping_and_checks_every_file(taught, tmp_path):
    taught.save(tmp_path / "work/a.egsis")
    path = shutil.move(tmp_path / "work", tmp_path / "moved") / "a.egsis"
    reopened = Bench.opening(path)
    assert list(on_offer(reopened.workspace)) == list(WELLS)
    pixels = reopened.workspace.present.image.pixels
    assert np.array_equal(np.moveaxis(pixels.levels[0], 0, -1), marked(12))
    assert pixels.reference
    save(path.parent / "plate/B02_s1.2.tif", marked(0)[..., 1])
    assert "other pixels" in Bench.opening(path).workspace.present.image.pixels.problem


def test_the_projects_table_has_wells(taught, tmp_path):
    taught.do(taught.controller.session.exporting.project, tmp_path / "all.csv")
    assert read_csv(tmp_path / "all.csv").iloc[0, :3].tolist() == ["B02_s1", "B02", 1]


@pytest.mark.parametrize(("apart", "names"), [(False, ["a"]), (True, ["a_c1", "a_c2"])])
def test_the_window_asks_about_ambiguous_names(user, answer, tmp_path, apart, names):
    for channel in (1, 2):
        save(tmp_path / f"a_c{channel}.tif", marked(12)[..., channel - 1])
    dock, seen = user.open_dock("Segment"), []

    def reply():
        dialog = QApplication.activeModalWidget()
        seen.extend([dialog.summary.value, column(dialog.sheet, 0)])
        if apart:
            dialog.apart.click()
        dialog.use.click()

    answer(tmp_path)
    QTimer.singleShot(0, reply)
    dock.images.folder.native.click()
    user.wait()
    assert ("may be channels of one image" in seen[0], seen[1]) == (True, ["a", "a"])
    assert list(on_offer(dock.controller.workspace)) == names
    assert ("2 files make 1 image" in dock.notices.grouping.text.value) != apart


def test_a_project_from_before_files_were_grouped_keeps_them_apart(tmp_path):
    shutil.copy(STORED / "0.2.0/plate.egsis", tmp_path)
    save_plate(shutil.copytree(STORED / "0.2.0/plate", tmp_path / "plate"))
    names = list(on_offer(Bench.opening(tmp_path / "plate.egsis").workspace))
    assert (len(names), names[:4]) == (9, ["a", "b", "c", "run_B02_s1_w1"])


def test_painted_work_is_not_regrouped_under_the_user(taught, tmp_path):
    taught.open_plate(tmp_path / "work/plate", "none")
    assert "'B02_s1' was painted with other channels" in taught.problem
    assert list(on_offer(taught.workspace)) == list(WELLS)


def test_work_on_a_series_that_has_grown_is_not_left_out_in_silence(bench, tmp_path):
    for frame in range(2):
        save(tmp_path / f"in/a_t00{frame}.tif", marked(12)[..., 0])
    bench.open_plate(tmp_path / "in")
    paint(bench, np.stack([dabs(12, positive=2), 0 * dabs(12)]))
    save(tmp_path / "in/a_t002.tif", marked(12)[..., 0])
    for one in (Bench.opening(bench.save(tmp_path / "a.egsis")), bench):
        one.do(one.controller.applying.apply_to_all, tmp_path / "out")
        assert "The files of 'a' changed" in one.controller.applying.news
        assert open_source(tmp_path / "out/a.ome.zarr").shape[0] == 3
    work = bench.workspace.present
    bench.do(bench.workspace.change, "objects", with_objects(work, np.stack([CELLS] * 2)))
    bench.do(bench.controller.applying.apply_to_all, tmp_path / "second")
    assert "'a' now has other files than when you proofread it" in bench.problem
    assert not (tmp_path / "second").exists()


def test_a_rotated_photograph_opens_without_masks_that_fit_it_both_ways(bench, tmp_path):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 3
    save(tmp_path / "images/a.jpg", disc_scene().image, exif=exif)
    save(tmp_path / "seeds/a.png", disc_scene().seeds)
    bench.open_plate(tmp_path)
    assert (bench.workspace.present.image.name, bench.seeds.data.any()) == ("a", False)
    assert "'a' is shown without its masks" in bench.problem


def test_a_stored_project_of_grouped_frames_opens():
    bench = Bench.opening(STORED / "version-3-grouped.egsis")
    assert list(on_offer(bench.workspace)) == ["B02", "B03"]
    assert bench.workspace.present.image.pixels.levels[0].shape == (2, 3, 40, 40)
    assert bench.workspace.present.is_marked
    time = open_source(STORED / "version-3-result.tif").geometry["T"]
    assert [time.position(frame) for frame in range(3)] == [0, 60, 300]


def test_positions_that_naparis_reader_stacked_are_not_taken_for_slices(bench):
    (layer,) = bench.viewer.open(STORED / "0.2.0/positions.tif", plugin="napari")
    bench.do(go_to, bench.workspace, layer)
    assert "joins the 2 images of its file" in bench.problem
    assert bench.workspace.present is None
