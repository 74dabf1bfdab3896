"""Step through 1,000 annotated photographs in the real window, beside napari opening each file.

It needs a display, such as that of xvfb-run.
"""

import os
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
from PIL import Image
from skimage import data

from benchmarks.common import print_table, seconds
from napari_egsis.project.document import Snapshot
from napari_egsis.project.edits.objects import delete, with_objects
from napari_egsis.project.folder import Folder
from napari_egsis.project.storage.files import save_project
from napari_egsis.project.storage.recovery import VARIABLE
from napari_egsis.project.storage.references import unload
from napari_egsis.workflows.workflow import blank_annotation, read_image

COUNT, SIZE, VISITS = 1000, (1600, 1200), 150


def write_project(root, count=COUNT):
    """Photographs of 2 megapixels that all differ, with three objects each."""
    photograph, work = np.array(Image.fromarray(data.coffee()).resize(SIZE)), []
    y, x = np.indices(photograph.shape[:2])
    discs = sum(n * (np.hypot(y - 600, x - 400 * n) < 180) for n in (1, 2, 3)).astype(np.uint8)
    (root / "photos").mkdir()
    for n in range(count):
        Image.fromarray(np.roll(photograph, n, 1)).save(root / "photos" / f"photo {n:04}.jpg")
    folder = Folder.opened(root / "photos", "none")
    for n, file in enumerate(folder.inputs):
        blank = blank_annotation(read_image(file), None)
        objects = np.roll(discs, (n // 3, n % 3), (0, 1))
        work.append(replace(with_objects(blank, objects), done=True))
        unload(blank.image.pixels)
    save_project(root / "work.egsis", Snapshot(tuple(work), folder=folder), lambda *_: None)


def step_through(root, visits=VISITS):
    import napari
    from qtpy.QtTest import QTest
    from qtpy.QtWidgets import QApplication

    from tests.plugin.user import User

    user, times, memory = User(napari.Viewer()), {"plain": [], "step": [], "edited": []}, {}

    def until_drawn(action, *arguments):
        """The superpixels are found afterwards, while the user looks at the image."""
        start = time.perf_counter()
        action(*arguments)
        for _ in range(3):
            QApplication.processEvents()
        user.canvas.repaint()
        taken = time.perf_counter() - start
        user.wait()
        return taken

    def plain(path):
        user.viewer.layers.clear()
        user.viewer.open(path, plugin="napari")

    times["plain"] = [until_drawn(plain, path) for path in sorted((root / "photos").iterdir())[:12]]
    user.viewer.layers.clear()
    dock = user.open_dock("Segment")
    controller, start = dock.controller, time.perf_counter()
    controller.action(controller.storage.open)(root / "work.egsis")
    user.wait()
    opening = time.perf_counter() - start
    user.press(dock.head.steps["Images"])
    for visit in range(1, visits + 1):
        if edited := visit % 3 == 0:  # An edit makes the recovery copy, which takes its time.
            controller.workspace.change("deleting", delete(controller.workspace.present, [1]))
            user.wait()
        times["edited" if edited else "step"].append(until_drawn(QTest.keyClick, user.canvas, "."))
        if visit % (visits // 5) == 0:
            memory[visit] = psutil.Process().memory_info().rss / 2**20
    saving = seconds(user.press, dock.foot.save)
    user.viewer.close()
    return times, memory, opening, saving


def projects():
    with tempfile.TemporaryDirectory() as name:
        os.environ[VARIABLE] = str(Path(name, "recovery"))
        write_project(Path(name))
        report(*step_through(Path(name)))


def report(times, memory, opening, saving):
    peer = np.median(times["plain"])
    titles = {"plain": "napari opens the file", "step": "Next image", "edited": "After an edit"}
    rows = [
        [titles[key], f"{np.median(own):.2f}", f"{max(own):.2f}", f"{np.median(own) / peer:.1f}"]
        for key, own in times.items()
    ]
    title = f"{COUNT:,} photographs: opened in {opening:.1f} s, saved in {saving:.1f} s"
    print_table(title, ["", "Median, s", "Slowest, s", "Ratio"], rows)
    print_table("Memory", ["Images visited", "MiB"], [[n, f"{v:.0f}"] for n, v in memory.items()])
