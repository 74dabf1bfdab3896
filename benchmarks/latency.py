"""From the mouse's release to the updated layer, in a real window. It needs a display."""

import os
import tempfile
import time
from functools import partial

import numpy as np
from scipy.ndimage import distance_transform_edt

import napari_egsis as egsis
from benchmarks.common import print_table, seconds
from benchmarks.sets import load
from napari_egsis.engine.warmup import warm_up
from napari_egsis.project.storage.recovery import VARIABLE


def _stroke(user, result, place):
    """The seconds until the first update of the result, and until the last."""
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
    user.wait()
    result.events.set_data.disconnect(updated)
    return ends[0] - start, ends[-1] - start


def latency():
    with (
        tempfile.TemporaryDirectory() as folder
    ):  # Autosaving runs, but not into the user's folder.
        os.environ[VARIABLE] = folder
        _latency()
        _volumes()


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
            whole, _ = _stroke(
                user, result, rng.choice(np.argwhere(wrong if wrong.any() else result.data == 1))
            )
            times.append((whole, seconds(segmenter.segment, layers["image seeds"].data)))
    user.viewer.close()
    whole, engine = np.array(times).T
    names = "Release to updated layer", "The engine alone", "Difference"
    _print(f"{len(times)} strokes", zip(names, (whole, engine, whole - engine), strict=True))


def _volumes():
    """Each volume is marked on one slice, and then corrected on the two beside it."""
    import napari

    from tests.plugin.user import User

    user, times = User(napari.Viewer()), []
    user.open_dock("Segment")
    viewer, layers = user.viewer, user.viewer.layers
    for sample in load("organelles")[::2]:
        image, strokes, spacing = sample.inputs.image, sample.inputs.seeds, sample.inputs.spacing
        layers.clear()
        viewer.add_image(image, name="image", scale=spacing)
        user.wait()
        viewer.reset_view()
        layers["image seeds"].data = strokes.copy()
        user.wait()
        result, marked = layers["image result"], strokes.any(axis=(1, 2)).argmax()
        present = np.flatnonzero((sample.truth == 2).any(axis=(1, 2)))
        for index in sorted(present, key=lambda z, marked=marked: abs(z - marked))[1:3]:
            viewer.dims.set_current_step(0, index)
            user.wait()
            missing = (result.data[index] == 1) & (sample.truth[index] == 2)
            place = np.unravel_index(distance_transform_edt(missing).argmax(), missing.shape)
            shown, ended = _stroke(user, result, np.array(place))
            assert result.data[index][place] == 2
            afresh = seconds(
                partial(egsis.segment, image, layers["image seeds"].data, spacing=spacing)
            )
            times.append((shown, ended, afresh))
    viewer.close()
    names = "Release to its slice", "Release to all slices", "segment, afresh"
    _print(f"{len(times)} corrections in volumes", zip(names, np.array(times).T, strict=True))


def _print(title, timings):
    rows = [
        [name, f"{1000 * np.median(values):.1f}", f"{1000 * np.quantile(values, 0.9):.1f}"]
        for name, values in timings
    ]
    print_table(title, ["", "Median ms", "90th percentile"], rows)
