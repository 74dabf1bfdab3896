"""Retake the docs' pictures: xvfb-run -a .venv/bin/python -m scripts.screenshots [NAME...]

Each picture follows its tutorial. It needs the 'deep' extra, and SAM's weights on this computer.
"""

import os
import re
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import napari
import numpy as np
from PIL import Image
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QLineEdit
from skimage import io
from skimage.feature import peak_local_max
from skimage.filters import gaussian
from skimage.measure import label, regionprops

from napari_egsis.plugin.widgets import dialogs
from napari_egsis.project.storage.recovery import VARIABLE
from tests.plugin.user import User
from tests.support import ROOT

DOCS = ROOT / "docs"


def grabcut(user, dock, _files):
    user.press(dock.images.samples["textures"])
    user.tick(open_below(user, dock.results.metrics, "Metrics").errors)


def cut_out(user, dock, _files):
    user.press(dock.images.samples["photograph"])
    user.key("o")


def annotate(user, dock, files):
    open_folder(user, dock, files / "photographs")
    choose(user, dock.foot.classes.more, "Rename")
    type_class_name(user, dock, "person")
    for name in ("animal", "thing"):
        user.press(dock.foot.classes.add)
        type_class_name(user, dock, name)
    user.tick(dock.segment.painting.sam)
    user.key("r")
    boxes = (
        [("2", (14, 18), (508, 366)), ("4", (4, 354), (290, 470))],
        [("3", (3, 3), (296, 405))],
        [("4", (15, 74), (392, 484))],
    )
    for own in boxes:
        for key, *corners in own:
            user.key(key)
            user.drag(*corners)
        user.key("y")
    user.key(".")
    user.press(dock.head.steps["Images"])


def nuclei(user, dock, _files):
    user.press(dock.images.samples["nuclei"])
    open_below(user, dock.results.table, "Objects")
    user.key("c")


def two_channels(user, dock, _files):
    user.press(dock.images.samples["two-channels"])
    choose(user, dock.images.channels.segment_on.menu, "☑ 2")
    user.key("o")


def regions(user, dock, _files):
    user.press(dock.images.samples["volume"])
    size = dock.images.pixel_size
    user.press(dock.head.steps["Images"])
    size.size.value, size.slice_distance.value = "1", "3"
    size.unit.native.setCurrentText("mm")
    user.press(size.set)
    open_below(user, dock.results.table, "Objects").controller.choose_unit("ml")
    user.press(dock.head.steps["Images"])


def time_lapse(user, dock, _files):
    user.press(dock.images.samples["time-lapse"])
    lineage = open_below(user, dock.review.tracking.lineage, "Lineage")
    labels = dock.controller.workspace.present.objects.labels.read()
    user.press(dock.review.tracking.tools["divide"])
    for frame, number in ((17, 9), (21, 21), (21, 22)):
        user.viewer.dims.set_current_step(0, frame)
        user.drag(0.5 * np.argwhere(labels[frame] == number).mean(axis=0))
    lineage.color_by.value = "family"


def plate(user, dock, files):
    open_folder(user, dock, files / "plate")
    user.press(dock.segment.jobs.buttons["classify"])
    user.tick(dock.segment.splitting.as_objects)
    spots = regionprops(label(io.imread(files / "plate" / "A01.tif") > 270))
    for spot in [one for one in spots if one.area > 100][:4]:
        user.drag(np.subtract(spot.centroid, 3), np.add(spot.centroid, 3))
    user.key("q")
    user.drag((120, 20), (120, 400))
    user.tick(dock.images.list.by_uncertainty)
    QTest.qWait(2500)


def translocation(user, dock, files):
    open_folder(user, dock, files / "translocation")
    user.press(dock.notices.agree)
    choose(user, dock.images.channels.segment_on.menu, "☑ 2")
    user.press(dock.segment.jobs.buttons["classify"])
    user.tick(dock.segment.splitting.as_objects)
    found = regionprops(label(io.imread(files / "translocation" / "B02_DAPI.tif") > 400))
    for nucleus in found[:5]:
        user.drag(np.subtract(nucleus.centroid, 3), np.add(nucleus.centroid, 3))
    user.key("q")
    user.drag((120, 20), (120, 400))
    with patch.object(dialogs, "ask_for_text", return_value="rings"):
        choose(user, dock.segment.jobs.sets, "Grow rings")
    choose(user, dock.segment.jobs.sets, "objects")
    table = open_below(user, dock.results.table, "Objects")
    user.press(table.show_ratios)
    table.ratios.numerator.value = "intensity_mean_GFP"
    table.ratios.denominator.value = "rings_intensity_mean_GFP"
    user.press(table.ratios.add)
    summary = open_below(user, dock.results.summary, "Summary")
    with patch.object(dialogs, "ask_to_open", return_value=files / "doses.csv"):
        choose(user, summary.plate_map, "Load")


def train(user, dock, files):
    open_folder(user, dock, files / "cells")
    user.press(dock.segment.jobs.buttons["find"])
    image = io.imread(files / "cells" / "east.tif").astype(float)
    centres = peak_local_max(
        -sum(np.gradient(gaussian(image, 6))), 8, num_peaks=40, exclude_border=15
    )
    for centre in centres[::8]:
        user.drag(centre - 3, centre + 3)
    user.key("q")
    for place in peak_local_max(-gaussian(np.abs(image - 1000), 8), 30, num_peaks=8):
        user.drag(place - 6, place + 6)
    user.key("v")
    found = regionprops(dock.controller.workspace.present.objects.labels.read())
    for cell in sorted(found, key=lambda cell: cell.eccentricity)[:16]:
        user.drag(cell.centroid)
    user.press(dock.review.training.train)
    user.press(dock.review.tools["accept"])


def open_folder(user, dock, folder):
    with patch.object(dialogs, "ask_for_folder", return_value=folder):
        user.press(dock.images.folder)


def open_below(user, button, name):
    user.press(button)
    return user.open_dock(name)


def choose(user, button, entry):
    user.show_step_of(button)
    (menu := button.native.menu()).aboutToShow.emit()
    next(one for one in menu.actions() if one.text().startswith(entry)).trigger()
    user.wait()


def type_class_name(user, dock, name):
    editor = next(x for x in dock.foot.classes.view.findChildren(QLineEdit) if x.isVisible())
    QTest.keyClicks(editor, name)
    QTest.keyClick(editor, Qt.Key.Key_Return)
    user.wait()


def practice_files(home):
    """Run the manual's own code, with another home folder."""
    page = (DOCS / "tutorials" / "practice-files.md").read_text("utf-8")
    with patch.object(Path, "home", return_value=home):
        exec(re.search(r"```python\n(.*?)```", page, re.S)[1], variables := {})
    return variables["folder"]


def shoot(user, name):
    user.wait()
    user.viewer.reset_view()
    QTest.qWait(300)
    picture = Image.fromarray(user.viewer.window.screenshot(flash=False)).convert("RGB")
    picture.save(DOCS / "images" / f"{name}.jpg", quality=88, subsampling=0)


def main(wanted):
    for steps in (
        grabcut,
        cut_out,
        annotate,
        nuclei,
        two_channels,
        regions,
        time_lapse,
        plate,
        translocation,
        train,
    ):
        if (name := steps.__name__.replace("_", "-")) not in wanted and wanted:
            continue
        with tempfile.TemporaryDirectory() as home:
            os.environ[VARIABLE] = str(Path(home, "recovery"))  # No unsaved work is on offer.
            user = User(napari.Viewer())
            steps(user, user.open_dock("Segment"), practice_files(Path(home)))
            shoot(user, name)
            user.viewer.close()


if __name__ == "__main__":
    main(sys.argv[1:])
