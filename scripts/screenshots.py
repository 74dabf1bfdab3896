"""Retake the docs' pictures: xvfb-run -a .venv/bin/python -m scripts.screenshots"""

import napari
from PIL import Image

from napari_egsis.plugin.launch import show_sample
from tests.plugin.user import User
from tests.support import ROOT


def shoot(user, name):
    user.wait()
    user.viewer.reset_view()
    user.wait()
    picture = Image.fromarray(user.viewer.window.screenshot(flash=False)).convert("RGB")
    picture.save(ROOT / "docs" / "images" / f"{name}.jpg", quality=88, subsampling=0)


def open_sample(user, name):
    user.viewer.layers.clear()
    user.viewer.open_sample("napari-egsis", name)
    user.wait()


user = User(napari.Viewer())
show_sample(user.viewer)
metrics, dock = user.open_dock("Metrics"), user.open_dock("Segment")
shoot(user, "photograph")
open_sample(user, "nuclei")
shoot(user, "nuclei")
open_sample(user, "volume")
shoot(user, "volume")
open_sample(user, "textures")
user.open_dock("Metrics")
user.tick(metrics.errors)
shoot(user, "metrics")
user.viewer.close()
