"""What the Segment dock's status line tells the user to do next."""

from napari_egsis.engine.evidence.seeds import BACKGROUND
from napari_egsis.io.source.geometry import SPACE
from napari_egsis.plugin.layers.placement import geometry_on
from napari_egsis.plugin.layers.work.selection import Selection
from napari_egsis.plugin.segment.solver import Answer, Request

START = "Press 'New seeds', then paint a stroke on the object."
START_LAZY = "Choose a region under 'Image options', if you want one. Then press 'New seeds'."
WAIT = "The first outline is on its way. You can paint meanwhile."
SEGMENT = "Paint, then press 'Segment'."
_OBJECT = "Choose 'object' (W), and paint a stroke on it, or draw a box around it."
_BACKGROUND = "Now choose 'background' (Q), and paint around the object. Two classes are needed."
_CORRECT = "Paint over any mistake. When it is right, press 'Keep object' (K), or save."
_AS_SAVED = "This is the saved result. Paint over any mistake, or press 'Segment' to renew it."
_NO_STEPS = "LCU steps need the thesis preset: the default solves for the end state directly."


def after(request: Request, answer: Answer, edited: int) -> str:
    if request.as_saved and not request.overlays:
        return _AS_SAVED
    if not answer.solvable:
        return _BACKGROUND if answer.ids - {BACKGROUND} else _OBJECT
    if "LCU steps" in request.overlays and request.source.settings.method != "thesis":
        return _NO_STEPS
    if edited:
        return f"{_CORRECT} {edited:,} pixels that you edited in the result stay as they are."
    return _CORRECT


def about(selection: Selection) -> str:
    """How the image is taken, where that is not plain to see."""
    if selection.image is None:
        return ""
    grid = selection.whole(0)
    geometry = geometry_on(selection.image, grid)
    axes = [axis for a, axis in enumerate(geometry.axes) if a not in grid.fixed]
    geometry, parts = geometry.with_axes(axes), []
    if len(axes) > 2:
        parts.append(f"Axes {geometry.names}" + " (assumed)" * (not geometry.stated))
    if geometry.calibrated:
        assumed = not all(axis.step for axis in axes if axis.name in SPACE)
        parts.append(f"Pixel size {geometry.pixel_size()}" + " (partly assumed)" * assumed)
    elif "Z" in geometry.names:
        parts.append("No pixel size, so voxels count as cubes")
    return " ".join(f"{part}." for part in parts)


def objects(ids: range) -> str:
    return f"object {ids[0]}" if len(ids) == 1 else f"objects {ids[0]} to {ids[-1]}"
