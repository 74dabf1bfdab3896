import gc
import sys
import time
import tracemalloc
import weakref

import numpy as np
import pytest
from app_model.types import OperatingSystem
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication, QScrollArea

import napari_egsis as egsis
from napari_egsis.extras import install_command
from napari_egsis.plugin.launch import show_sample
from napari_egsis.project.storage.recovery import offers
from tests.plugin.user import CONTROL
from tests.support import disc, iou, save

RESULT = "disc result"


@pytest.fixture
def dock(user, scene):
    user.viewer.add_image(scene.image, name="disc")
    dock = user.open_dock("Segment")
    user.viewer.reset_view()
    return dock


def paint_disc(user):
    user.drag((30, 26), (30, 38))
    user.key("q")
    user.drag((5, 70), (55, 70))


def test_paint_correct_keep_save_and_reopen(user, dock, scene, answer, tmp_path):
    layers, classes = user.viewer.layers, dock.foot.classes
    paint_disc(user)
    assert iou(layers[RESULT].data, scene.truth) > 0.98
    user.tick(dock.segment.jobs.buttons["regions"])
    user.press(classes.add)
    user.drag((8, 8), (8, 14))
    assert layers[RESULT].data[8, 8] == 3
    user.key("z", CONTROL)
    assert layers["disc seeds"].data.max() == layers[RESULT].data.max() == 2
    user.tick(dock.segment.jobs.buttons["outline"])
    user.click_item(classes.view, classes.view.item(1))
    assert layers["disc seeds"].selected_label == 2
    user.key("k")
    kept = layers["disc objects"].data.copy()
    assert iou(kept + 1, scene.truth) > 0.98
    assert "Unsaved changes" in dock.foot.state.value
    answer(tmp_path / "work.egsis")
    user.press(dock.foot.save)
    assert dock.foot.state.value == "Saved: work.egsis"
    user.press(dock.foot.undo)
    assert not layers["disc objects"].data.any()
    user.press(dock.images.open)
    np.testing.assert_array_equal(layers["disc objects"].data, kept)
    user.press(dock.head.steps["Review"])
    assert (classes.view.count(), dock.review.total.value) == (3, "<b>1 object</b>")
    assert "Work on disc, in work.egsis, was left unsaved" in dock.notices.offer.text.value


def test_the_keys_and_the_dock_agree(user, dock):
    paint_disc(user)
    painting, result = dock.segment.painting, user.viewer.layers[RESULT]
    for key, tool in zip(
        "drgepe", ("points", "box", "lasso", "eraser", "brush", "eraser"), strict=True
    ):
        user.key(key)
        assert [name for name, one in painting.tools.items() if one.native.isChecked()] == [tool]
    user.key("]")
    assert painting.size.value == user.viewer.layers["disc seeds"].brush_size == 3
    user.key("o")
    user.key("h")
    assert (result.contour, result.visible) == (1, False)
    assert dock.foot.outline.native.isChecked() == dock.foot.hide_result.native.isChecked() is True


@pytest.mark.parametrize(("system", "key"), [("MACOS", "Cmd"), ("WINDOWS", "Ctrl")])
def test_undo_and_redo_have_the_systems_own_keys(user, request, monkeypatch, system, key):
    """Qt calls a Mac's Cmd key Control."""
    monkeypatch.setattr("app_model.types._constants._CURRENT", OperatingSystem[system])
    dock = request.getfixturevalue("dock")
    user.key("d")
    user.drag((30, 32))
    for modifiers, clicks in ((CONTROL, 0), (CONTROL | Qt.KeyboardModifier.ShiftModifier, 1)):
        user.key("z", modifiers)
        assert len(dock.controller.workspace.present.points) == clicks
    assert f"({key}+Z)" in dock.foot.undo.tooltip


def test_a_dab_into_the_result_is_one_step_and_is_held(user, dock):
    paint_disc(user)
    result = user.viewer.layers[RESULT]
    user.viewer.layers.selection.active = result
    user.key("w")
    assert "into the result itself" in dock.status.value
    user.drag((30, 44), (30, 56))
    user.viewer.layers["disc seeds"].data_setitem(np.nonzero(disc((60, 80), (30, 45), 4)), 1)
    user.wait()
    assert (result.data[30, 44:57] == 2).all()
    for _ in range(2):
        user.key("z", CONTROL)
    assert not dock.controller.workspace.present.edits


def test_a_stroke_counts_if_the_tool_changes_before_the_button_is_released(user, dock):
    user.hold((30, 26), (30, 38))
    user.key("r")
    user.release((30, 38))
    assert dock.controller.workspace.present.strokes.read()[30, 32] == 2


def test_the_eraser_takes_points_too(user, dock):
    user.key("d")
    for place in ((30, 32), (10, 70)):
        user.drag(place)
    user.key("e")
    user.drag((30, 29), (30, 35))
    assert user.viewer.layers["disc points"].data.round().tolist() == [[10, 70]]


def test_scrolling_the_dock_changes_no_setting(user, dock):
    user.tick(dock.segment.advanced.toggle)
    user.scroll(dock.segment.advanced.form.widgets["neighbors"])
    assert dock.controller.workspace.present.settings == egsis.Settings()


def test_keeping_does_not_wipe_a_stroke_that_is_under_way(user, dock):
    paint_disc(user)
    dock.controller.keep()
    user.hold((50, 5), (50, 25))  # The answer comes meanwhile.
    user.release((50, 25))
    user.wait()
    assert user.viewer.layers["disc seeds"].data[50, 5:25].all()


def test_keys_in_other_layers(user, dock):
    paint_disc(user)
    user.key("k")
    kept = user.viewer.layers.selection.active = user.viewer.layers["disc objects"]
    kept.mode, kept.brush_size = "erase", 4
    user.key("]")
    assert (user.viewer.layers.selection.active, kept.brush_size) == (kept, 5)
    user.viewer.add_points([(5, 5)])
    user.key("z", CONTROL)
    assert kept.data.any()


def test_an_error_stays_until_it_is_dismissed(user, dock, answer, tmp_path):
    (tmp_path / "file").touch()
    answer(tmp_path / "file" / "a.egsis")
    user.press(dock.foot.save)
    paint_disc(user)
    assert "Not saved" in dock.problem.text.value
    user.press(dock.dismiss)
    assert not dock.problem.visible


def test_one_bad_file_among_several(user, dock, scene, answer, tmp_path):
    (tmp_path / "b.png").write_text("no picture")
    answer(
        save(tmp_path / "a.png", scene.image),
        tmp_path / "b.png",
        save(tmp_path / "c.png", scene.image),
    )
    user.press(dock.images.open)
    assert "b.png cannot be read" in dock.problem.text.value
    assert [image.name for image in dock.images.list.images] == ["a", "c", "disc"]
    assert dock.head.image.value == "1 of 3: a"


def test_work_outlasts_its_dock(user, dock):
    paint_disc(user)
    user.viewer.window.remove_dock_widget(dock.native)
    user.viewer.layers["disc seeds"].paint((8, 8), 3)
    user.docks.clear()
    dock = user.open_dock("Segment")
    assert user.viewer.layers[RESULT].data[8, 8] == 3
    for _ in range(3):
        user.press(dock.foot.undo)
    assert not user.viewer.layers["disc seeds"].data.any()


@pytest.mark.parametrize(
    ("tool", "places"),
    [
        ("box", [(6, 8), (54, 56)]),
        ("lasso", [(4, 32), (14, 56), (54, 56), (54, 8), (6, 8), (4, 28)]),
    ],
)
def test_a_drawn_shape(user, dock, scene, tool, places):
    user.press(dock.segment.painting.tools[tool])
    user.drag(*places)
    assert iou(user.viewer.layers[RESULT].data, scene.truth) > 0.97


def test_clicked_points(user, dock, scene):
    user.press(dock.segment.painting.tools["points"])
    user.drag((30, 32))
    user.key("q")
    user.drag((30, 70))
    assert iou(user.viewer.layers[RESULT].data, scene.truth) > 0.98


def test_settings_reach_the_engine_and_a_file(user, dock, scene, answer, tmp_path):
    paint_disc(user)
    for fold in (dock.segment.trimaps, dock.segment.advanced, dock.segment.overlays):
        user.tick(fold.toggle)
    dock.segment.trimaps.preset.value = "thesis"
    dock.segment.advanced.form.widgets["superpixels"].value = 30
    for box in dock.segment.overlays.boxes.values():
        user.tick(box)
    user.viewer.dims.set_current_step(0, 3)
    user.wait()
    layers, settings = user.viewer.layers, egsis.Settings.thesis(30)
    expected = egsis.segment(scene.image, layers["disc seeds"].data, settings=settings)
    np.testing.assert_array_equal(layers[RESULT].data, expected)
    assert "LCU steps" in layers
    assert all(widget.tooltip for widget in dock.segment.advanced.form.widgets.values())
    answer(tmp_path / "s.json")
    user.press(dock.segment.advanced.save)
    dock.segment.trimaps.preset.value = "default"
    user.press(dock.segment.advanced.load)
    assert dock.controller.workspace.present.settings == settings


@pytest.mark.parametrize("closed", ["dock", "window"])
def test_closing_during_a_run(user, dock, qtbot, closed):
    paint_disc(user)
    result = user.viewer.layers[RESULT]
    user.viewer.layers["disc seeds"].paint((8, 8), 3)
    qtbot.waitUntil(lambda: dock.controller.runner.busy or result.data.max() == 3)
    before = result.data.copy()
    if closed == "dock":
        user.viewer.window.remove_dock_widget(dock.native)
    else:
        user.viewer.close()
        user.viewer = None
    qtbot.wait(300)
    np.testing.assert_array_equal(result.data, before)
    assert len(offers()) == (closed == "window")


@pytest.mark.parametrize("theme", ["dark", "light"])
def test_the_first_screen_has_a_result_and_fits_a_laptop(user, theme):
    user.viewer.theme = theme
    show_sample(user.viewer)
    dock = user.open_dock("Segment")
    assert np.unique(user.viewer.layers["coffee result"].data).tolist() == [1, 2]
    assert dock.segment.painting.tools["brush"].native.isChecked()
    for _ in range(3):
        dock.controller.action(dock.controller.tools.add_class)()
    scroll = dock.native.findChild(QScrollArea)
    always = dock.foot.undo, dock.foot.classes, dock.status
    jobs = [one for one in dock.segment.jobs.buttons.values() if one.native.isVisible()]
    for name in ("Objects", "Metrics"):
        other = user.open_dock(name)
        for control in (*jobs, *dock.head.steps.values()) if name == "Metrics" else jobs[:1]:
            user.tick(control)
            assert (user.window.width(), user.window.height()) == (1280, 720)
            assert (
                scroll.verticalScrollBar().maximum() == scroll.horizontalScrollBar().maximum() == 0
            )
            assert not any(one.native.visibleRegion().isEmpty() for one in (*always, other))


def test_a_finished_job_is_let_go(user, dock):
    seeds = np.zeros(9)
    reference = weakref.ref(seeds)
    dock._controller.runner.submit(lambda _, seeds=seeds: seeds.sum(), lambda _: None)
    del seeds
    user.wait()
    gc.collect()
    assert reference() is None


def test_a_long_job_shows_its_progress_and_can_be_cancelled(user, dock, qtbot):
    def endless(progress):
        while True:
            progress("Working", 0.5)
            time.sleep(0.01)

    dock._controller.runner.submit(endless, lambda _: None)
    qtbot.waitUntil(lambda: dock.cancel.visible)
    assert (dock.progress.native.text(), dock.progress.value) == ("Working", 50)
    user.press(dock.cancel)
    assert dock.status.value.startswith("Cancelled.")
    assert not dock.cancel.visible


HISTORY = 100
"""As long as napari's own."""


@pytest.fixture
def short_history(monkeypatch):
    monkeypatch.setattr("napari_egsis.project.document.HISTORY", HISTORY)


def test_memory_levels_off_once_the_histories_are_full(short_history, user, dock, scene):
    paint_disc(user)
    layers, rng, used = user.viewer.layers, np.random.default_rng(0), []
    seeds = layers["disc seeds"]
    for stroke in range(HISTORY + 50):
        if stroke == HISTORY:
            tracemalloc.start()
        seeds.paint(rng.integers(0, 60, 2), rng.integers(3))
        if stroke % 25 == 0:
            user.viewer.add_image(rng.random((400, 400)))
            layers.remove(RESULT)
        user.wait()
        if stroke % 25 == 12:
            layers.remove("Image")
        if stroke in (HISTORY + 24, HISTORY + 49):
            gc.collect()
            used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    np.testing.assert_array_equal(layers[RESULT].data, egsis.segment(scene.image, seeds.data))
    assert used[1] - used[0] < 1_000_000  # Less than one of the images that were removed.


def test_without_the_extra_ticking_sam_offers_the_command(user, dock, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    user.tick(dock.segment.painting.sam)
    assert dock.download.text.value.endswith(install_command("deep"))
    assert dock.download.copy.native.isVisible()
    user.press(dock.download.copy)
    assert QApplication.clipboard().text() == install_command("deep")
