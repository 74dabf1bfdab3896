import numpy as np
import pandas as pd
import pytest
import roifile
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QScrollArea

from napari_egsis.measuring.conditions import Range
from napari_egsis.plugin.layers.views.viewpoint import camera_of
from napari_egsis.plugin.widgets.export import export_button
from napari_egsis.plugin.workspace.choosing import go_to
from napari_egsis.project.edits.definitions import add_class
from napari_egsis.project.edits.objects import with_objects
from napari_egsis.workflows.exports.formats import IMAGEJ
from tests.plugin.user import LEFT


def choose(user, menu, text):
    menu.aboutToShow.emit()
    next(action for action in menu.actions() if action.text().startswith(text)).trigger()
    menu.close()
    user.wait()


def test_from_a_layer_to_filtered_files(user, answer, tmp_path):
    labels = np.zeros((60, 90), np.uint8)
    labels[5:10, 5:10], labels[20:40, 30:50], labels[45:55, 70:80] = 1, 2, 3
    user.viewer.add_image(labels * 10, name="<b>")
    user.viewer.add_labels(labels)
    dock = user.open_dock("Objects")
    view, model, filtering = dock.view, dock.view.model(), dock.filtering

    def shown():
        return [model.index(row, 0).data() for row in range(model.rowCount())]

    heading = view.horizontalHeader()
    QTest.mouseClick(heading.viewport(), LEFT, pos=QPoint(heading.sectionPosition(1) + 15, 8))
    assert shown() == ["1", "3", "2"]
    QTest.mouseClick(view.viewport(), LEFT, pos=view.visualRect(model.index(1, 1)).center())
    user.wait()
    assert camera_of(user.viewer).center[1:] == (49.5, 74.5)
    user.viewer.reset_view()
    user.drag((30, 40))
    assert view.currentIndex().row() == 2

    user.press(dock.show_filter)
    QTest.mouseClick(filtering.bars, LEFT, pos=QPoint(filtering.bars.width() // 10, 20))
    user.wait()
    assert shown() == ["3", "2"]
    assert 25 < float(filtering.low.value) < 100
    for text, rows, problem in (("1,5", ["3", "2"], True), ("100", ["3"], False)):
        QTest.keyClicks(filtering.high.native, text)
        QTest.keyClick(filtering.high.native, Qt.Key.Key_Return)
        user.wait()
        assert (shown(), "not a number" in dock.problem.text.value) == (rows, problem)

    path = answer(tmp_path / "a.csv")
    choose(user, dock.export.native.menu(), "The layer")
    assert pd.read_csv(path)[["image", "id", "intensity_mean"]].values.tolist() == [["<b>", 3, 30]]
    answer(tmp_path / "a", kind=IMAGEJ)
    choose(user, dock.export.native.menu(), "The layer")
    assert [roi.name for roi in roifile.roiread(tmp_path / "a.zip")] == ["3"]

    channel = user.viewer.add_image(labels, blending="additive")
    user.wait()
    user.viewer.layers.remove(channel)
    dock.refresh()  # Before the controller has heard of it.
    user.viewer.window.remove_dock_widget(dock.native)
    user.wait()
    assert len(user.viewer.layers) == 2


def test_under_the_canvas_a_class_is_changed_in_the_table(user, answer, tmp_path):
    labels = np.zeros((60, 90), np.uint8)
    labels[5:10, 5:10], labels[20:40, 30:50] = 1, 2
    image = user.viewer.add_image(labels * 10, name="a", scale=(2, 2), units=("um", "um"))
    dock = user.open_dock("Objects")
    workspace, view = dock.controller.workspace, dock.view
    go_to(workspace, image)
    workspace.change("objects", with_objects(workspace.present, labels))
    workspace.edit(add_class, "R&D")
    user.wait()
    cell = view.model().index(1, 1)
    QTest.mouseClick(view.viewport(), LEFT, pos=view.visualRect(cell).center())
    choose(user, view.class_menu, "R&&D")
    assert dock.controller.table["class"].tolist() == ["object", "R&D"]

    for button in (dock.show_filter, dock.show_source):
        user.press(button)
        area = dock.native.findChild(QScrollArea)
        assert area.horizontalScrollBar().maximum() == area.verticalScrollBar().maximum() == 0
    dock.unit.value = "mm²"
    user.wait()
    dock.controller.set_filter("area (mm²)", Range(0.001))
    other = export_button(dock.controller.session)
    for entry in ("This image", "The whole project"):
        path = answer(tmp_path / f"{entry}.csv")
        choose(user, other.native.menu(), entry)
        assert pd.read_csv(path)[["class", "area"]].values.tolist() == [
            ["R&D", pytest.approx(0.0016)]
        ]
    workspace.undo()
    user.wait()
    assert not dock.controller.listing.filters
    workspace.undo()
    user.wait()
    assert dock.controller.table["class"].tolist() == ["object", "object"]
