"""The panels for channels and for the pixel size, on a viewer without a canvas."""

import os
import sys

import pytest

from tests.assay import marked
from tests.cli.test_assays import save_well


@pytest.fixture
def panel(request, bench, tmp_path):
    """Makes a panel that follows the dock's logic, on the first image of a folder."""
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        pytest.skip("It needs a display, which scripts/test.py provides.")
    qtbot = request.getfixturevalue("qtbot")
    save_well(tmp_path / "plate/a.ome.tif", marked(3))
    bench.do(bench.tools.open_folder, tmp_path / "plate")

    def make(kind):
        qtbot.addWidget((made := kind(bench.controller)).native)
        bench.controller.changed.connect(made.refresh)
        return made

    return make


def test_channels_are_hidden_and_left_out(bench, viewer, panel, scene):
    from qtpy.QtCore import Qt

    from napari_egsis.plugin.segment.panels.channels import ChannelsPanel

    channels = panel(ChannelsPanel)
    channels.composite.follow()
    (marker := channels.list.item(1)).setCheckState(Qt.CheckState.Unchecked)
    channels.list.itemClicked.emit(marker)
    assert (marker.text(), viewer.layers["PH3"].visible) == ("PH3", False)
    channels.list.itemClicked.emit(marker)
    assert (viewer.layers.selection.active.name, viewer.layers["PH3"].visible) == ("PH3", True)
    channels.segment_on.entries()["☑ 2: PH3"]()
    assert bench.workspace.present.settings.channels == "DAPI"
    assert channels.segment_on.menu.text == "Segment on: DAPI"
    bench.start(scene.image)
    channels.composite.follow()
    assert channels.native.isHidden()
    channels.release()


def test_the_tick_for_all_images_never_promises_what_is_not_so(bench, panel):
    from napari_egsis.plugin.segment.panels.pixel_size import PixelSizePanel

    size, project = panel(PixelSizePanel), bench.workspace.project
    size.size.value = "0,5"
    size.size.native.returnPressed.emit()
    size.scale_bar.native.click()
    size.shared.value = True
    size.scale_bar.native.click()
    assert (size.size.value, size.shared.value, project.folder.pixel_size.x) == ("0.5", False, None)
    size.size.value, size.unit.value, size.shared.value = "200", "nm", True
    size.set.native.click()
    assert (size.shared.value, project.folder.pixel_size.x) == (True, (200, "nanometer"))
