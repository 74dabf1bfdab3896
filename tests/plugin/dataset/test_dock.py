import pytest
from qtpy.QtCore import Qt

from tests.plugin.user import column
from tests.support import write_dataset


@pytest.mark.usefixtures("posix_names")
def test_a_data_set_with_names_that_look_like_markup(user, tmp_path):
    user.open_dock("Segment")
    dock = user.open_dock("Data set")
    dock.folder.value = write_dataset(tmp_path, ["<b>", "=1+1"])
    user.press(dock.run_all)
    assert column(dock.sheet, 0) == ["<b>", "=1+1"]
    assert min(map(float, column(dock.sheet, 1))) > 0.98
    user.click_item(dock.sheet.view, dock.sheet.view.item(0, 0))
    assert (dock.status.value, dock.status.native.textFormat()) == ("<b>", Qt.TextFormat.PlainText)
    user.viewer.layers["<b> seeds"].paint((8, 8), 3)
    user.press(dock.next)
    assert column(dock.sheet, 0) == ["<b> (edited)", "=1+1"]
    user.press(dock.previous)
    assert user.viewer.layers["<b> result"].data[8, 8] == 3
