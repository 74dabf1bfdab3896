"""Paint a stroke, and let Python end with the window open, before the next autosave."""

import pickle
import sys
from pathlib import Path

import napari
import numpy as np
import tifffile

from napari_egsis.plugin.widgets import dialogs
from napari_egsis.plugin.workspace import storage
from tests.plugin.bench import screen_of, two_discs
from tests.plugin.user import User

storage.AUTOSAVE_SECONDS = 3600
folder, user = Path(sys.argv[1]), User(napari.Viewer())
# The strokes of so large an image are compressed in several parts.
tifffile.imwrite(folder / "a.tif", np.kron(two_discs(), np.ones((12, 12), np.uint8)))
dialogs.ask_to_open_several = lambda *_: [folder / "a.tif"]
user.press(user.open_dock("Segment").images.open)
user.key("w")
user.drag((360, 250), (360, 350))
(folder / "screen").write_bytes(pickle.dumps(screen_of(user.viewer)))
