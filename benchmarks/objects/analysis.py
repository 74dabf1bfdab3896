"""The time and memory of related sets with their summaries, and of a click on a phenotype."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from scipy import ndimage

import napari_egsis as egsis
from benchmarks.common import in_fresh_process, peak_mebibytes, print_table, seconds

_PITCH, _PER_SIDE = 16, 32
_SIDE = _PITCH * _PER_SIDE


def _patch():
    """Two channels with 1,024 tiny cells. Every other cell has a focus in the second."""
    random, image = np.random.default_rng(0), np.zeros((2, _SIDE, _SIDE))
    places = _PITCH * np.indices((_PER_SIDE,) * 2).reshape(2, -1) + _PITCH // 2
    image[0, *places], image[1, *places[:, ::2]] = 20_000, 6000
    image = np.array([ndimage.gaussian_filter(x, s) for x, s in zip(image, (2, 1), strict=True)])
    return (image + random.normal(100, 5, image.shape)).astype(np.uint16), places


def _write_slide(path, side):
    patch = _patch()[0]
    tiles = (channel for channel in patch for _ in range(side**2))
    options = {
        "tile": (_SIDE, _SIDE),
        "ome": True,
        "metadata": {"axes": "CYX", "Channel": {"Name": ["1", "2"]}},
        "bigtiff": True,
    }
    tifffile.imwrite(path, tiles, shape=(2, side * _SIDE, side * _SIDE), dtype=np.uint16, **options)


def _analysed(folder, images):
    """Teach three sets on one patch, and apply them to other images."""
    (patch, places), project = _patch(), egsis.open_project()
    name = project.add_image(patch, axes="CYX")
    project.rename_set("objects", "cells")
    project.grow("rings", "cells", distance=2, ring=True)
    for set_name, channel in (("cells", "1"), ("foci", "2")):
        project.find_spots(set_name)
        own, seeds = project.objects(name, set_name), np.zeros(patch.shape[1:], np.uint8)
        seeds[*places[:, 100:110:2]] = 2
        own.choose(settings=egsis.Settings(channels=channel))
        own.paint(seeds)
    project.relate("foci", "cells")
    project.set_ratio("contrast", "intensity_mean_1", "rings_intensity_mean_1")
    start = time.process_time()
    project.apply_to_all(folder / "out", images=images)
    took, summary = time.process_time() - start, pd.read_csv(folder / "out/summaries/images.csv")
    return summary["count"].sum(), summary["mean_foci_count"].mean(), took, peak_mebibytes()


def analysis_scale(sides=(16, 32)):
    """On one slide and with one worker, so that all objects pass through the watched process."""
    rows = []
    for side in sides:
        with tempfile.TemporaryDirectory() as name:
            _write_slide(slide := Path(name, "slide.ome.tif"), side)
            count, foci, took, peak = in_fresh_process(_analysed, Path(name), slide)
        rows.append(
            [f"{count:,}", f"{foci:.3f}", f"{took:.0f}", f"{1e6 * took / count:.0f}", f"{peak:.0f}"]
        )
    header = [
        "Cells, each with a ring",
        "Foci per cell (0.5 drawn)",
        "CPU s",
        "µs per cell",
        "Peak MiB",
    ]
    print_table("Three related sets of one slide, with tables, summaries and reports", header, rows)


def phenotype_clicks():
    """From a click in the window to the new classes on screen, beside a random forest's refit."""
    from sklearn.ensemble import RandomForestClassifier

    from tests.plugin.bench import Bench
    from tests.plugin.crowd import correct

    random, (y, x) = np.random.default_rng(0), np.indices((2400, 2400))
    labels = (100 * (y // 24) + x // 24 + 1) * (np.hypot(y % 24 - 12, x % 24 - 12) < 8)
    bright = np.append(False, random.random(10_000) < 0.2)
    image = random.normal(100 + 200 * (labels > 0) + 200 * bright[labels], 20).astype(np.uint16)
    bench = Bench()
    bench.start(image)
    bench.do(bench.controller.proofreading.import_from, bench.viewer.add_labels(labels))
    bench.do(bench.tools.add_class, "bright")
    bench.do(lambda: bench.controller.set_options(phenotypes=True))
    bench.do(bench.controller.proofreading.use, "set class")
    times = []
    for number in np.c_[np.flatnonzero(bright)[:8], np.flatnonzero(~bright)[1:9]].ravel().tolist():
        bench.do(bench.tools.choose_class, 2 + int(bright[number]))
        place = tuple(24 * n + 12 for n in divmod(number - 1, 100))
        times.append(seconds(correct, bench, "set class", place))
    classes = bench.workspace.present.objects.shown_classes
    right = np.mean([label == 2 + bright[number] for number, label in classes.items()])
    features = egsis.measure(labels, image).select_dtypes("number").fillna(0).to_numpy()
    forest = seconds(
        lambda: RandomForestClassifier().fit(features[:40], bright[1:41]).predict(features)
    )
    click = np.median(times[2:])
    row = [f"{times[1]:.1f}", f"{click:.2f}", f"{click / forest:.1f}", f"{right:.1%}"]
    header = ["First fit, s", "Later click, s", "Times a forest's fit and prediction", "Right"]
    print_table("A click among 10,000 objects", header, [row])
