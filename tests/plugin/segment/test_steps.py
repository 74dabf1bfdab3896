"""Whole tasks in the real window, from the empty dock to a file."""

import json
import threading

import numpy as np
import pandas as pd
from qtpy.QtCore import Qt, QUrl
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QLineEdit

import napari_egsis as egsis
from napari_egsis.measuring.conditions import Range
from napari_egsis.plugin.widgets.manual import Manual
from tests.plugin.bench import two_discs
from tests.plugin.user import column
from tests.support import save


def choose(user, button, entry):
    user.show_step_of(button)
    menu = button.native.menu()
    menu.aboutToShow.emit()
    next(one for one in menu.actions() if one.text().startswith(entry)).trigger()
    user.wait()


def test_annotations_go_out_as_one_coco_file_and_come_back(user, answer, tmp_path):
    for seed, name in enumerate(("apple", "bean", "cherry")):
        save(tmp_path / "in" / f"{name}.tif", two_discs(seed))
    dock = user.open_dock("Segment")
    answer(tmp_path / "in")
    user.press(dock.images.folder)
    user.press(dock.foot.classes.add)
    editor = dock.foot.classes.view.findChild(QLineEdit)
    QTest.keyClicks(editor, "pea")
    QTest.keyClick(editor, Qt.Key.Key_Return)
    user.key("r")
    for _ in range(2):
        for key, corners in (("2", [(12, 7), (48, 43)]), ("3", [(14, 54), (46, 86)])):
            user.key(key)
            user.drag(*corners)
        user.key("y")
    user.key("y")
    answer(file := tmp_path / "all.json")
    choose(user, dock.results.export, "The whole project")
    coco = json.loads(file.read_text())
    assert [one["name"] for one in coco["categories"]] == ["object", "pea"]
    assert (len(coco["images"]), [one["category_id"] for one in coco["annotations"]]) == (
        3,
        [1, 2] * 2,
    )
    choose(user, dock.foot.menu, "New project")
    answer(tmp_path / "in")
    user.press(dock.images.folder)
    answer(file)
    choose(user, dock.review.bring, "COCO")
    user.press(dock.head.steps["Images"])
    assert [one.count for one in dock.images.list.images] == [2, 2, 0]
    project = egsis.open_project()
    project.open_folder(tmp_path / "in")
    project.import_outlines(file)
    project.export(again := tmp_path / "again.json")
    assert again.read_text() == file.read_text()
    assert project.objects("cherry").done
    np.testing.assert_array_equal(
        project.objects("apple").labels, user.viewer.layers["apple objects"].data
    )
    project.set_pixel_size(0.5)
    table = project.table()
    np.testing.assert_array_equal(table["area"], table["pixels"] / 4)


def test_a_grabcut_case_is_segmented_and_scored_by_one_button(user, scene, answer, tmp_path):
    trimap = np.where(scene.seeds == 2, 255, np.where(scene.seeds == 1, 0, 128)).astype(np.uint8)
    save(tmp_path / "lasso/disc.bmp", trimap)
    save(tmp_path / "segmentation/disc.bmp", np.uint8(255) * (scene.truth == 2))
    answer(save(tmp_path / "data/disc.png", scene.image))
    dock = user.open_dock("Segment")
    user.tick(dock.segment.jobs.buttons["classify"])
    user.press(dock.images.case)
    user.docks.append(metrics := user.viewer.window.dock_widgets["Metrics (EGSIS)"])
    user.wait()
    assert dock.segment.jobs.buttons["outline"].value
    assert len(scores := column(metrics.sheet, 0)) == 3
    assert float(scores[0]) > 0.95
    before = metrics.controller.scores.table.iloc[0]
    user.key("k")
    after = metrics.controller.scores.table.iloc[0]
    assert after["iou"] == before["iou"]
    assert np.isnan(after["band_error"]), "The trimap, and so its band, has gone."


def test_the_empty_dock_offers_the_samples_and_the_manual(user):
    dock = user.open_dock("Segment")
    assert all(one.native.isVisible() for one in dock.images.samples.values())
    user.press(dock.images.manual)
    pages = dock.native.findChild(Manual).pages
    pages.follow(QUrl("files.md#labels"))
    assert pages.textCursor().block().text() == "Labels"
    user.press(dock.images.samples["two-channels"])
    assert dock.segment.native.isVisible()
    assert {"DAPI", "marker"} <= {layer.name for layer in user.viewer.layers}


def test_a_drag_is_neither_cut_short_by_a_result_nor_carried_to_the_next_image(
    user, answer, tmp_path
):
    for seed, name in enumerate(("apple", "bean")):
        save(tmp_path / "in" / f"{name}.tif", two_discs(seed))
    dock = user.open_dock("Segment")
    answer(tmp_path / "in")
    user.press(dock.images.folder)
    workspace = dock.controller.workspace
    user.key("r")
    user.drag((5, 50))
    assert not workspace.present.shapes, "A click is no box."
    go_on = threading.Event()
    dock.controller.runner.submit(lambda _: go_on.wait(60), lambda _: None)
    user.hold((12, 7), (48, 43))
    user.release((48, 43))
    QTest.qWait(50)
    user.hold((14, 54), (20, 60))
    go_on.set()
    user.key(".")
    user.move((46, 86))
    user.release((46, 86))
    user.wait()
    assert (workspace.present.image.name, len(workspace.present.objects.rows)) == ("apple", 1)
    np.testing.assert_allclose(np.max(workspace.present.shapes[0].corners, 0), (46, 86), atol=1)


def test_apply_to_all_takes_the_tables_unit_and_a_new_project_drops_its_options(
    user, answer, tmp_path
):
    user.viewer.open_sample("napari-egsis", "two-channels")
    dock, table = user.open_dock("Segment"), user.open_dock("Objects").controller
    table.set_filter("id", Range(high=5))
    table.choose_unit("millimeter")
    answer(tmp_path / "out")
    user.press(dock.results.apply)
    assert set(pd.read_csv(tmp_path / "out/objects.csv")["unit"]) == {"millimeter"}
    assert pd.read_csv(tmp_path / "out/objects.csv")["id"].tolist() == [1, 2, 3, 4, 5]
    assert "keep id ≤ 5, and leave 30 out" in dock.results.news.value
    choose(user, dock.foot.menu, "New project")
    assert (table.unit, table.listing.filters) == (None, {})
