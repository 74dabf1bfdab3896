import gc
import time
import tracemalloc
import weakref

import numpy as np
import pandas as pd
import pytest
from qtpy.QtWidgets import QScrollArea

import napari_egsis as egsis
from napari_egsis.plugin.launch import show_sample
from tests.support import iou

RESULT = "disc result"


@pytest.fixture
def dock(user, scene):
    user.viewer.add_image(scene.image, name="disc")
    dock = user.open_dock("Segment")
    user.viewer.reset_view()
    user.press(dock.new_seeds)
    return dock


def paint_disc(user):
    user.drag((30, 26), (30, 38))
    user.key("q")
    user.drag((5, 70), (55, 70))


def test_paint_correct_keep_save_and_reopen(user, dock, scene, answer, tmp_path):
    layers = user.viewer.layers
    paint_disc(user)
    assert iou(layers[RESULT].data, scene.truth) > 0.98
    user.press(dock.classes.add)
    user.drag((8, 8))
    assert layers[RESULT].data[8, 8] == 3
    layers["disc seeds"].undo()
    user.wait()
    user.click_item(dock.classes.view, dock.classes.view.item(1))
    assert layers["disc seeds"].selected_label == 2
    user.key("k")
    kept = layers["disc objects"].data.copy()
    assert iou(kept + 1, scene.truth) > 0.98
    table = answer(tmp_path / "objects.csv")
    user.press(dock.export)
    assert pd.read_csv(table)["pixels"].tolist() == [kept.sum()]
    answer(tmp_path / "work.egsis")
    user.press(dock.save)
    user.press(dock.undo_keep)
    assert not layers["disc objects"].data.any()
    layers.clear()
    user.press(dock.open_case)
    np.testing.assert_array_equal(layers["disc objects"].data, kept)
    assert dock.classes.view.count() == 3
    assert dock.objects.view.rowCount() == 1


@pytest.mark.parametrize(
    ("tool", "places"),
    [
        ("box", [(6, 8), (54, 56)]),
        ("lasso", [(4, 32), (14, 56), (54, 56), (54, 8), (6, 8), (4, 28)]),
    ],
)
def test_a_drawn_shape(user, dock, scene, tool, places):
    user.press(dock.tools[tool])
    user.drag(*places)
    assert iou(user.viewer.layers[RESULT].data, scene.truth) > 0.97


def test_clicked_points(user, dock, scene):
    user.press(dock.tools["points"])
    user.drag((30, 32))
    user.key("q")
    user.drag((30, 70))
    assert iou(user.viewer.layers[RESULT].data, scene.truth) > 0.98


def test_settings_reach_the_engine_and_a_file(user, dock, scene, answer, tmp_path):
    paint_disc(user)
    dock.preset.value = "thesis"
    dock.form.widgets["superpixels"].value = 30
    for box in dock.overlays.values():
        user.tick(box)
    user.viewer.dims.set_current_step(0, 3)
    user.wait()
    layers, settings = user.viewer.layers, egsis.Settings.thesis(30)
    expected = egsis.segment(scene.image, layers["disc seeds"].data, settings=settings)
    np.testing.assert_array_equal(layers[RESULT].data, expected)
    assert "LCU steps" in layers
    assert all(widget.tooltip for widget in dock.form.widgets.values())
    answer(tmp_path / "s.json")
    user.press(dock.save_settings)
    dock.preset.value = "default"
    user.press(dock.load_settings)
    assert (dock.controller.settings, dock.preset.value) == (settings, "custom")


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


def test_the_first_screen_has_a_result_and_fits_a_laptop(user):
    show_sample(user.viewer)
    dock = user.open_dock("Segment")
    assert np.unique(user.viewer.layers["coffee result"].data).tolist() == [1, 2]
    assert user.window.height() <= 768
    scroll = dock.native.findChild(QScrollArea)
    assert scroll.verticalScrollBar().maximum() == scroll.horizontalScrollBar().maximum() == 0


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
    qtbot.waitUntil(lambda: dock.cancel.enabled)
    assert (dock.progress.native.text(), dock.progress.value) == ("Working", 50)
    user.press(dock.cancel)
    assert (dock.status.value, dock.progress.value, dock.cancel.enabled) == ("Cancelled.", 0, False)


def test_memory_levels_off_over_500_strokes(user, dock, scene):
    paint_disc(user)
    layers, rng, used = user.viewer.layers, np.random.default_rng(0), []
    seeds = layers["disc seeds"]
    for stroke in range(500):
        if stroke == 400:
            tracemalloc.start()
        seeds.paint(rng.integers(0, 60, 2), rng.integers(3))
        if stroke % 25 == 0:
            user.viewer.add_image(rng.random((400, 400)))
            layers.remove(RESULT)
        user.wait()
        if stroke % 25 == 12:
            layers.remove("Image")
        if stroke in (449, 499):
            gc.collect()
            used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    np.testing.assert_array_equal(layers[RESULT].data, egsis.segment(scene.image, seeds.data))
    assert used[1] - used[0] < 1_000_000  # Less than one of the images that were removed.
