"""Retake the docs' pictures: xvfb-run -a .venv/bin/python -m scripts.screenshots"""

import os
import tempfile

import napari
from PIL import Image

from napari_egsis.plugin.launch import show_sample
from napari_egsis.project.storage.recovery import VARIABLE
from tests.plugin.user import User
from tests.support import ROOT


def shoot(user, name):
    user.wait()
    user.viewer.reset_view()
    user.wait()
    picture = Image.fromarray(user.viewer.window.screenshot(flash=False)).convert("RGB")
    picture.save(ROOT / "docs" / "images" / f"{name}.jpg", quality=88, subsampling=0)


def open_sample(user, name):
    user.viewer.open_sample("napari-egsis", name)
    user.wait()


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
open_sample(user, "volume")
shoot(user, "volume")
open_sample(user, "textures")
user.tick(user.open_dock("Metrics").errors)
shoot(user, "metrics")
user.viewer.close()
