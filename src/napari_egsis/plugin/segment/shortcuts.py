"""The shortcuts that have Ctrl on Windows and Linux, and Cmd on a Mac."""

from app_model.types import KeyBinding, KeyCode, KeyMod

UNDO = KeyMod.CtrlCmd | KeyCode.KeyZ
REDO = KeyMod.CtrlCmd | KeyMod.Shift | KeyCode.KeyZ
TOGGLE_3D = KeyMod.CtrlCmd | KeyCode.KeyY
"""This one is napari's own."""


def shortcut_text(shortcut: int) -> str:
    """In this system's words, such as "Cmd+Z"."""
    return KeyBinding.from_int(shortcut).to_text()
