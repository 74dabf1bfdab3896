from dataclasses import replace

from qtpy.QtCore import QPoint
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QScrollArea

from tests.plugin.crowd import dabs
from tests.plugin.user import LEFT


def choose(user, button, text):
    menu = button.native.menu()
    menu.aboutToShow.emit()
    next(action for action in menu.actions() if action.text().startswith(text)).trigger()
    user.wait()


def test_from_a_plate_to_a_saved_plot(user, answer, plate, tmp_path, qtbot):
    segment = user.open_dock("Segment").controller
    segment.tools.open_folder(plate, None)
    segment.tools.choose_job("classify")
    segment.workspace.choose("splitting", lambda a: replace(a, as_objects=True))
    segment.workspace.layers.get("seeds").data_setitem(dabs().nonzero(), dabs()[dabs() > 0])
    user.wait()
    dock = user.open_dock("Summary")
    answer(tmp_path / "map.csv")
    choose(user, dock.plate_map, "Load")
    qtbot.waitUntil(lambda: not dock.picture.timer.isActive())
    user.wait()
    x, y = dock.controller.plot.places()[1] * (dock.picture.width(), dock.picture.height())
    QTest.mouseClick(dock.picture, LEFT, pos=QPoint(round(x), round(y)))
    user.wait()
    assert segment.workspace.present.image.name.startswith("B02")

    dock.choices["kind"].value = "Scatter plot"
    path = answer(tmp_path / "plot.svg")
    choose(user, dock.save, "Plot as SVG")
    assert b"<svg" in path.read_bytes()
    area = dock.native.findChild(QScrollArea)
    assert area.horizontalScrollBar().maximum() == area.verticalScrollBar().maximum() == 0
    assert (user.window.width(), user.window.height()) == (1280, 720)
    dock.choices["kind"].value = "Notes (3)"
    assert "no image: H12" in dock.notes.toPlainText()
    choose(user, dock.plate_map, "Remove map.csv")
    assert "H12" not in dock.notes.toPlainText()
