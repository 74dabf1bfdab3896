"""How quick measuring is, and the Objects dock with 100,000 rows, which needs a display."""

import tempfile
import time
from functools import partial
from pathlib import Path

import dask.array
import numpy as np
from scipy import ndimage
from skimage.measure import regionprops_table
from skimage.segmentation import expand_labels

from benchmarks.common import in_fresh_process, peak_mebibytes, print_table
from napari_egsis.io.outlines.formats import FORMATS
from napari_egsis.io.source.geometry import Axis, Geometry
from napari_egsis.io.source.image import Source
from napari_egsis.measuring.table import object_table

ROWS, COLUMNS, CELL = 250, 400, 12
AREA = "area (pixel²)"


def discs() -> np.ndarray:
    radii = np.random.default_rng(0).uniform(2, CELL / 2, (ROWS, 1, COLUMNS, 1))
    offsets = np.arange(CELL) - (CELL - 1) / 2
    ids = np.arange(1, radii.size + 1, dtype=np.uint32).reshape(radii.shape)
    return (ids * (np.hypot(offsets[:, None, None], offsets) < radii)).reshape(ROWS * CELL, -1)


def cells(shape, count, radius) -> np.ndarray:
    """Round cells at random places, which flatten where they touch."""
    centres = np.zeros(shape, np.uint32)
    centres.flat[np.random.default_rng(0).choice(centres.size, count, False)] = range(1, count + 1)
    return expand_labels(centres, radius)


def worms() -> np.ndarray:
    """Winding bands of about six pixels' width, cut into lengths."""
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(2048, 2048)), 12)
    lines = np.abs(field) < 3 * np.hypot(*np.gradient(field))
    lines[::128] = lines[:, ::128] = False
    return ndimage.label(lines)[0]


def cpu_seconds(call, *arguments) -> float:
    start = time.process_time()
    call(*arguments)
    return time.process_time() - start


def measuring() -> None:
    """The table against its basic columns, and against scikit-image on those that it has."""
    scenes = {
        "Nuclei": cells((2048, 2048), 3000, 12),
        "Confluent cells": cells((2048, 2048), 3000, 60),
        "Small discs": discs()[:1200, :2400],
        "Worms": worms(),
        "Nuclei in 3D": cells((64, 256, 256), 300, 9),
        "Spots in 3D": cells((64, 256, 256), 10_000, 2),
    }
    rows = []
    for name, labels in scenes.items():
        pixels = np.random.default_rng(0).poisson(100 + 400 * (labels > 0)).astype(np.uint16)
        image = Source((pixels,), Geometry(tuple(map(Axis, "ZYX"[-labels.ndim :]))))
        basic, full = (
            min(cpu_seconds(partial(object_table, labels, image, basic=basic)) for _ in range(3))
            for basic in (True, False)
        )
        count = len(ids := np.unique(labels)[1:])
        some = np.where(np.isin(labels, ids[:: count // 100]), labels, 0)
        peer = cpu_seconds(_regionprops, some, pixels) * count / (len(np.unique(some)) - 1)
        rows.append(
            (name, f"{count:,}", f"{full:.2f}", f"{full / basic:.1f}", f"{full / peer:.2f}")
        )
    header = ("Objects", "Count", "CPU seconds", "Times the basic table", "Times regionprops_table")
    print_table("Measuring. scikit-image is timed on 100 of the objects", header, rows)
    rows = [in_fresh_process(_lazy_table, copies) for copies in (1, 10)]
    print_table("Measuring a lazy image", ("Objects", "CPU seconds", "Peak MiB"), rows)


def _regionprops(labels, pixels) -> None:
    names = ("area", "centroid", "bbox", "axis_major_length", "solidity", "feret_diameter_max")
    names += tuple(f"intensity_{name}" for name in ("mean", "std", "min", "max"))
    regionprops_table(labels, pixels, names, extra_properties=[_median])


def _median(inside, pixels) -> float:
    return np.median(pixels[inside])


def _lazy_table(copies):
    block = dask.array.from_array(discs(), 1024)
    labels = dask.array.vstack([(block + n * ROWS * COLUMNS) * (block > 0) for n in range(copies)])
    image = Source(((labels % 200).astype(np.uint16),), Geometry((Axis("Y"), Axis("X"))))
    object_table(discs()[:99, :99], Source((np.ones((99, 99)),), image.geometry))
    took = cpu_seconds(object_table, labels, image)
    return f"{copies * ROWS * COLUMNS:,}", f"{took:.1f}", f"{peak_mebibytes():.0f}"


def table() -> None:
    import napari
    from qtpy.QtWidgets import QApplication

    from napari_egsis.measuring.conditions import Range
    from napari_egsis.plugin.widgets.window import open_dock

    viewer, labels = napari.Viewer(), discs()
    viewer.window.resize(1366, 768)
    viewer.add_image((labels % 200).astype(np.uint16))
    viewer.add_labels(labels)
    dock = open_dock(viewer, "Objects")
    controller, bar = dock.controller, dock.view.verticalScrollBar()

    def timed(action) -> tuple[float, float, float]:
        """Until the dock is drawn, until all is done, and the processor's time for all."""
        start, used = time.perf_counter(), time.process_time()
        action()
        dock.native.repaint()
        drawn = time.perf_counter() - start
        QApplication.processEvents()
        while controller.busy:
            time.sleep(0.005)
            QApplication.processEvents()
        return drawn, time.perf_counter() - start, time.process_time() - used

    def report(name, actions) -> None:
        times = np.median(list(map(timed, actions)), axis=0)
        print(f"| {name} | {' | '.join(f'{1000 * one:,.0f}' for one in times)} |", flush=True)

    timed(lambda: None)
    print(f"{len(controller.table):,} objects in {labels.shape}. Medians, in ms.\n")
    print("| Step | Dock drawn | All done | Processor |\n| --- | --- | --- | --- |")
    report("Measure", [partial(controller.choose, "stack", None)] * 3)
    report("Sort", [partial(controller.sort, "circularity")] * 9)
    report("Scroll", [partial(bar.setValue, n * 9999) for n in range(1, 10)])
    report("Another histogram", [partial(dock.filtering.show_column, n) for n in ("id", AREA) * 4])
    report("Row to object", [partial(controller.go_to, n * 9999) for n in range(9)])
    report("Filter", [partial(controller.set_filter, AREA, Range(n)) for n in range(30, 80, 10)])
    timed(controller.clear_filters)
    export = controller.session.exporting.layer
    with tempfile.TemporaryDirectory() as folder:
        report("Save the CSV", [partial(export, Path(folder, "a.csv"))])
        for kind in FORMATS:
            path = Path(folder, f"a{kind.suffix}")
            report(f"Save {kind.title}", [partial(export, path)])
    assert not controller.workspace.problems.text, controller.workspace.problems.text
    viewer.close()
