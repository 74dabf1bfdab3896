"""Refuse a layer from a file that may not line up with a photograph that has an EXIF rotation."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from napari.layers import Image

from napari_egsis.errors import InputError
from napari_egsis.io.formats.endings import open_source
from napari_egsis.io.source.orientation import OrientationError, lined_up
from napari_egsis.io.work import SUFFIX
from napari_egsis.plugin.layers.calibration import geometry_of, learn_from_file
from napari_egsis.plugin.layers.notes import note, notes, source_of
from napari_egsis.plugin.layers.transforms import level_shapes

LINED_UP = "lined_up"
"""The note on a layer that is known to be in its photograph's stored order."""
_NAPARIS = (SUFFIX, ".csv")
"""The endings of projects, and of napari's points and shapes."""


def orientation_of(photograph: Any) -> int:
    if isinstance(photograph, Image):
        learn_from_file(photograph)
    return geometry_of(photograph).orientation


def check_lined_up(layer: Any, photograph: Any) -> None:
    """Refuse a layer that may be upright. Layers from napari or this plugin are in stored order."""
    path, noted = source_of(layer).path, notes(layer)
    if not path or LINED_UP in noted or "work" in noted or Path(path).suffix.lower() in _NAPARIS:
        return
    if (orientation := orientation_of(photograph)) == 1:
        return
    known = noted.get("geometry", {}).get("orientation") == orientation
    with suppress(InputError):
        if not known:
            stored = open_source(path)
            known = lined_up(stored, orientation, level_shapes(photograph)[0][-2:]) is stored
    if not known:
        raise question(layer.name, photograph.name, "Select its layer")
    note(layer, **{LINED_UP: True})


def question(name: str, photograph: str, first_step: str) -> OrientationError:
    return OrientationError(
        f"'{photograph}' has an EXIF rotation, which napari does not show, and '{name}' may have "
        f"been drawn on it upright. {first_step}. Then, under Layers > Transform, choose 'Turn "
        "upright mask' or, if it lies right already, 'Keep mask as stored'."
    )
