"""How quick the Objects dock is with 100,000 rows, in the real window. It needs a display."""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from napari_egsis.io.outlines.formats import FORMATS

ROWS, COLUMNS, CELL = 250, 400, 12
AREA = "area (pixel²)"


def discs() -> np.ndarray:
    radii = np.random.default_rng(0).uniform(2, CELL / 2, (ROWS, 1, COLUMNS, 1))
    offsets = np.arange(CELL) - (CELL - 1) / 2
    ids = np.arange(1, radii.size + 1, dtype=np.uint32).reshape(radii.shape)
    return (ids * (np.hypot(offsets[:, None, None], offsets) < radii)).reshape(ROWS * CELL, -1)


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
