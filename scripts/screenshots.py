"""Retake the docs' pictures: xvfb-run -a .venv/bin/python -m scripts.screenshots

It needs the 'deep' extra, and SAM's weights on this computer.
"""

import os
import tempfile
from pathlib import Path

import napari
import numpy as np
from PIL import Image
from qtpy.QtTest import QTest
from skimage import data
from skimage.measure import regionprops

from benchmarks.films import Kind, film
from napari_egsis.plugin.launch import show_sample
from napari_egsis.project.document import Document
from napari_egsis.project.storage.recovery import VARIABLE
from tests.plugin.user import User
from tests.support import ROOT, save
from tests.wells import well


def shoot(user, name, *, whole=True):
    user.wait()
    if whole:
        user.viewer.reset_view()
    user.wait()
    picture = Image.fromarray(user.viewer.window.screenshot(flash=False)).convert("RGB")
    picture.save(ROOT / "docs" / "images" / f"{name}.jpg", quality=88, subsampling=0)


def open_sample(user, name):
    user.viewer.open_sample("napari-egsis", name)
    user.wait()


def start_afresh(user):
    controller = user.docks[0].controller
    controller.action(controller.storage.use)(Document())
    controller.storage.postpone()
    user.viewer.layers.clear()
    user.wait()


def open_image(user, image, **options):
    start_afresh(user)
    user.viewer.add_image(image, **options)
    user.wait()
    user.viewer.reset_view()


recovery = tempfile.TemporaryDirectory()  # So that no unsaved work is on offer.
os.environ[VARIABLE] = recovery.name
user = User(napari.Viewer())
show_sample(user.viewer)
user.open_dock("Segment")
user.key("o")
shoot(user, "photograph")
user.key("o")
open_sample(user, "nuclei")
shoot(user, "nuclei")
for key in "cn":
    user.key(key)
shoot(user, "proofreading", whole=False)
open_sample(user, "volume")
shoot(user, "volume")
frames, ids = film(Kind(), 1, frames=30)
open_image(user, frames, name="cells", axis_labels=("t", "y", "x"))
user.viewer.dims.set_current_step(0, 0)
for cell in regionprops(ids[0]):
    user.drag(np.subtract(cell.centroid, 2), np.add(cell.centroid, 2))
user.key("q")
user.drag((2, 2), (2, 189), (189, 189), (189, 2))
for key in "uk":
    user.key(key)
table = user.open_dock("Objects")
shoot(user, "time-lapse")
user.viewer.window.remove_dock_widget(table.native)
user.docks.remove(table)
open_image(user, data.astronaut(), name="astronaut")  # NASA's, in the public domain.
user.tick(user.open_dock("Segment").segment.painting.sam)
for place in ((330, 170), (45, 225)):
    user.drag(place)
user.key("o")
shoot(user, "clicks")
user.key("o")
with tempfile.TemporaryDirectory() as folder:
    for n in range(12):
        one = well(n, (300, 400), 20 + 2 * n, noise=4 + 3 * (n % 5))
        save(Path(folder, f"{'ABC'[n // 4]}{n % 4 + 1}.tif"), one.image)
    controller, first = user.docks[0].controller, well(0, (300, 400), 20)
    start_afresh(user)
    controller.action(controller.tools.open_folder)(Path(folder))
    seeds = controller.workspace.layers.get("seeds")
    seeds.data_setitem(first.seeds.nonzero(), first.seeds[first.seeds > 0])
    user.wait()
    QTest.qWait(1200)
    shoot(user, "plate")
    start_afresh(user)
open_sample(user, "textures")
user.tick(user.open_dock("Metrics").errors)
shoot(user, "metrics")
user.viewer.close()
