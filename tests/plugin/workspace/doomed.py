"""Annotate three images with the mouse, note what is on screen, and wait to be killed."""

import json
import pickle
import sys
from pathlib import Path

import napari
import tifffile
from qtpy.QtTest import QTest

from napari_egsis.plugin.widgets import dialogs
from tests.plugin.bench import screen_of, two_discs
from tests.plugin.user import User

folder, user, screens = Path(sys.argv[1]), User(napari.Viewer()), {}
paths = [folder / f"{name}.tif" for name in "abc"]
for number, path in enumerate(paths):
    tifffile.imwrite(path, two_discs(number))
dialogs.ask_to_open_several = lambda *_: paths
dock = user.open_dock("Segment")
user.press(dock.images.open)
for name in "abc":
    for column in (25, 70):
        user.key("w")
        user.drag((30, column - 4), (30, column + 4))
        user.key("q")
        user.drag((5, 45), (5, 55))
        if column == 25:
            user.key("k")
    screens[name] = screen_of(user.viewer)
    user.press(dock.head.next)
(folder / "screens").write_bytes(pickle.dumps(screens))


def autosaved():
    indices = Path(dock.controller.storage._recovery.folder).glob("work.json")
    present = dock.controller.workspace.present.id
    indices = [json.loads(index.read_bytes()) for index in indices]
    return any(
        one["present"] == present and one["annotations"][2]["objects"]["rows"] for one in indices
    )


for _ in range(600):
    if autosaved():
        break
    QTest.qWait(100)
print("painted", flush=True)
QTest.qWait(60_000)
