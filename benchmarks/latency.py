"""From the mouse's release to the updated layer, in a real window. It needs a display."""

import os
import tempfile
import time

import numpy as np

import napari_egsis as egsis
from benchmarks.common import print_table, seconds
from benchmarks.sets import load
from napari_egsis.engine.warmup import warm_up
from napari_egsis.project.storage.recovery import VARIABLE


def _stroke(user, result, place):
    from qtpy.QtCore import QEventLoop, QTimer

    loop, ends = QEventLoop(), []

    def updated(_event):
        ends.append(time.perf_counter())
        loop.quit()

    user.hold(place, place + 6)
    user.wait()
    result.events.set_data.connect(updated, position="last")
    start = time.perf_counter()
    QTimer.singleShot(0, lambda: user.release(place + 6))
    loop.exec()
    result.events.set_data.disconnect(updated)
    user.wait()
    return ends[0] - start


def latency():
    with (
        tempfile.TemporaryDirectory() as folder
    ):  # Autosaving runs, but not into the user's folder.
        os.environ[VARIABLE] = folder
        _latency()


def _latency():
    import napari

    from tests.plugin.user import User

    warm_up()
    user, times = User(napari.Viewer()), []
    user.open_dock("Segment")
    layers = user.viewer.layers
    for sample in load("sparse")[::5]:
        image, strokes = sample.inputs.image, sample.inputs.seeds
        layers.clear()
        user.viewer.add_image(image, name="image")
        user.viewer.reset_view()
        user.wait()
        layers["image seeds"].data = strokes.copy()
        user.wait()
        segmenter = egsis.Segmenter(image)
        result, rng = layers["image result"], np.random.default_rng(0)
        for _ in range(5):  # Each adds to the object, so that the layer has to change.
            wrong = (result.data == 1) & (sample.truth > 0)
            whole = _stroke(
                user, result, rng.choice(np.argwhere(wrong if wrong.any() else result.data == 1))
            )
            times.append((whole, seconds(segmenter.segment, layers["image seeds"].data)))
    user.viewer.close()
    whole, engine = 1000 * np.array(times).T
    rows = [
        [name, f"{np.median(values):.1f}", f"{np.quantile(values, 0.9):.1f}"]
        for name, values in (
            ("Release to updated layer", whole),
            ("The engine alone", engine),
            ("Difference", whole - engine),
        )
    ]
    print_table(f"{len(times)} strokes", ["", "Median ms", "90th percentile"], rows)
