"""What the Segment dock says: how things stand, and what to do next."""

from collections.abc import Sequence

from napari_egsis.core.objects import DONE
from napari_egsis.core.words import counted
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.io.source.geometry import SPACE
from napari_egsis.plugin.layers.axes import ImageAxes, image_layers
from napari_egsis.plugin.layers.notes import role
from napari_egsis.plugin.layers.placement import geometry_on
from napari_egsis.plugin.layers.views.annotation import AnnotationLayers
from napari_egsis.plugin.layers.views.images import covering
from napari_egsis.plugin.layers.views.tools import tool_in_hand
from napari_egsis.plugin.segment import uncertain
from napari_egsis.plugin.segment.running.state import Phase, Situation
from napari_egsis.plugin.segment.shortcuts import TOGGLE_3D, shortcut_text
from napari_egsis.plugin.segment.slides import beyond_reach, is_pinned
from napari_egsis.plugin.workspace.session import Session
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.marks import count_objects, parts_of
from napari_egsis.project.view import Tool
from napari_egsis.workflows.caveats import shortfall

_WITH_TOOL: dict[Tool | None, str] = {
    "points": "Click on an object.",
    "box": "Drag a box around the object.",
    "lasso": "Draw a loop around the object.",
}
_WITH_SAM = "Click on an object, or drag a box (R) around it."
_CLICKING = "Click on what is missing, and right-click on what is too much."
_AWAITING_SAM = "This outline is from colors alone. SAM is still reading the image."
_SPREADING = "The result is spreading to the other slices or frames. You can correct it meanwhile."
_UNFINISHED = "This result is unfinished. Press 'Continue' for the rest."
_OBJECT = "Now choose a class other than 'background' (W), and paint it."
_NEW_JOB = "This result is still from the last method. Paint, or press 'Run', to use the new one."
_ASIDE = "The found objects stay. Their strokes come back if you choose their method again."
_PROOFREAD = "You can correct the objects under Review."
_IMPORTED = "The imported objects replace the found ones. If one is missing, dab it with the brush."
_DONE = "This image is done, so the network adds no objects. Press Y to take the mark off."
_OR_TRAIN = " Or press 'Train a network', to learn from the objects that you have kept."
_NOT_SPLIT = "This result has no objects yet. Press 'Run' to find them."
_NEVER_SPLIT = (
    "With the thesis preset, or a box from another method, touching objects are not split. Keep "
    "them (K) to count and correct them."
)
_COMPILING = "Getting ready. This takes about ten seconds the first time. You can paint meanwhile."
AWAITING_TOOL = "This tool will be ready in a few seconds."
_NO_STEPS = "LCU steps need the thesis preset. The default method computes the end state directly."


def status(session: Session, situation: Situation, proofreading: str) -> str:
    """The status line. `proofreading` is the hint of the active proofreading tool, if any."""
    news, text = situation.news[0], _next(session, situation, proofreading)
    between = "\n" if text == proofreading else " "
    return f"{news}{between}{text}" if news else text


def total(annotation: Annotation) -> tuple[str, str]:
    """The number of objects as rich text, and a tooltip that says what is counted."""
    count, ids = count_objects(annotation)
    text = f"<b>{counted(count, 'object')}</b>"
    if lack := _unsegmented(annotation):
        return f"{text} so far", lack
    if annotation.wants_objects and annotation.result.partial:
        return f"{text} so far", _UNFINISHED
    if count == ids:
        return text, ""
    tracks = f"<b>{ids:,} track{'s' * (ids > 1)}</b>, {count:,} detections"
    return tracks, "A track has a detection in each of its frames, and the table a row for each."


def _next(session: Session, now: Situation, proofreading: str) -> str:
    workspace = session.workspace
    annotation, layers = workspace.present, workspace.layers
    if workspace.chosen and not annotation:
        return (
            "This image is too large to segment at once. Choose a region under 'Image options' and "
            "press 'New seeds'. Or choose the method 'Teach once, apply to all'."
        )
    if not (annotation and layers):
        if workspace.project.annotations:
            return (
                "Your work is still in the project. Choose an image under Images, or open another."
            )
        if image_layers(workspace.viewer):
            return "Choose an image under Images, or open one."
        return "Open an image to begin, or try a sample."
    if session.storage.missing:
        return "You can see and save this work. To segment it, you need its image."
    if now.error:
        return now.error
    if now.compiling:
        return _COMPILING
    if now.keeping and (now.phase is Phase.SLOW or annotation.result.partial):
        return _keeping(now.keeping, "SAM" if _lacks_sam(annotation) else "the whole result")
    if now.phase is Phase.STREAMING:
        return _AWAITING_SAM if _lacks_sam(annotation) else _SPREADING
    if annotation.result.partial and not now.awaited:
        whose = " It was made from colors alone, and not yet by SAM." * _lacks_sam(annotation)
        return "Cancelled. " * (now.phase is Phase.CANCELLED) + _UNFINISHED + whose
    if now.phase is Phase.CANCELLED:
        return "Cancelled. Paint again, or press 'Run', to update the result."
    first = annotation.is_marked and not (now.ids or now.solvable)
    if now.phase is Phase.SLOW or (now.awaited and (first or annotation.result.partial)):
        return "Working on the result…"
    if now.outdated and annotation.holds_result:
        return _NEW_JOB
    if now.outdated:
        return "The result is older than your changes. Press 'Run', or tick 'Live'."
    if annotation.result.warning and not (proofreading or annotation.step.seeded):
        return f"This image's result may be wrong. {annotation.result.warning}"
    if hint := _out_of_sight(workspace, annotation, layers):
        return hint
    if lack := _unsegmented(annotation):
        return f"{proofreading} {lack} Press 'Run' to do all of them.".lstrip()
    if proofreading:
        return proofreading
    tool = tool_in_hand(workspace.viewer, layers)
    start, more, correct = annotation.step.advice
    if not now.solvable:
        text = more if now.ids else _WITH_TOOL.get(tool, start)
        if annotation.uses_sam and not now.ids and tool not in ("box", "lasso"):
            text = _WITH_SAM if tool == "points" else "Dab an object, or click (D) on it."
        if not now.ids and _spreads(annotation):
            text += " One slice or frame is enough."
        if annotation.objects and not now.ids and annotation.step.can_keep:
            text = f"For another object, {text[0].lower()}{text[1:]} {_PROOFREAD}"
            text = f"{_ASIDE} {text}" if annotation.searching is not annotation else text
        if now.ids == {BACKGROUND}:
            text = _OBJECT + _OR_TRAIN * bool(annotation.objects.accepted)
        if annotation.uses_sam and now.ids - {BACKGROUND} and not now.awaited:
            text = f"Without SAM's weights, this is not enough. {text}"
    elif (
        "LCU steps" in workspace.project.controls.overlays
        and annotation.settings.method != "thesis"
    ):
        return _NO_STEPS
    elif annotation.step.finds_objects and not annotation.result.has_objects:
        text = _NOT_SPLIT if annotation.uses_classifier else _NEVER_SPLIT
    elif annotation.objects.imported and annotation.wants_objects:
        text = _DONE if DONE in annotation.objects.imported.ids else _IMPORTED
    else:
        text = correct
        if tool == "points" and annotation.uses_sam:
            text = _CLICKING + " Then keep the object (K)." * annotation.step.can_keep
        text = now.advice or text
        if _lacks_sam(annotation) and not now.awaited:
            text = f"This outline was made from colors alone, without SAM. {text}"
        if annotation.result.warning:
            text = f"{annotation.result.warning} Press U to go there. {now.advice}".rstrip()
        elif annotation.result.uncertain and workspace.axes:
            name = uncertain.name(workspace.axes, annotation.result.uncertain[0])
            text += f" The most uncertain is {name}. Press U to go there."
        text += " Your edits in the result stay." * bool(annotation.edits)
    active = workspace.viewer.layers.selection.active
    boxing = active is not None and role(active) == "overlay" and active.mode == "paint"
    if active not in layers.all() or active.mode == "pan_zoom":
        return text if boxing else f"Press P to paint. {text}"
    return text


def _keeping(count: int, awaited: str) -> str:
    who = "Keep is" if count == 1 else f"{count} keeps are"
    return f"{who} waiting for {awaited}. You can already mark the next object."


def _spreads(annotation: Annotation) -> bool:
    stacked = len(annotation.grid.space) > 2 and annotation.stack != "present plane"
    return stacked and annotation.step.bounded and annotation.settings.method != "thesis"


def _lacks_sam(annotation: Annotation) -> bool:
    made = annotation.result.settings
    return annotation.settings.prior != "none" and made is not None and made.prior == "none"


def _unsegmented(annotation: Annotation) -> str:
    """Say how many frames lack a result. A classifier predicts only the one on screen at first."""
    begun = annotation.step.shared and annotation.result.has_objects and annotation.result.solved
    return shortfall(annotation, parts_of(annotation)) if begun else ""


def _out_of_sight(workspace: Workspace, annotation: Annotation, layers: AnnotationLayers) -> str:
    """Say why a stroke would not have the expected effect, such as a covered image."""
    viewer, result = workspace.viewer, layers.get("result")
    if covers := covering(viewer, list(map(workspace.images.layer, annotation.images))):
        return (
            f"The layer '{covers[-1].name}' covers this image. To work on it, choose it under "
            "Images. To hide it, press P."
        )
    if viewer.dims.ndisplay == 3:
        return f"This is the 3D view. To paint, go back to 2D ({shortcut_text(TOGGLE_3D)})."
    if is_pinned(workspace):
        return "This region has kept objects, so it stays. Choose another under 'Image options'."
    if beyond_reach(workspace):
        return "Zoom in anywhere. You can paint inside the frame, which follows your view."
    shown = layers.get("kept") if annotation.result.has_objects else result
    if shown and not shown.visible and annotation.result.labels:
        return "The result is hidden. Press H to see it."
    if result and viewer.layers.selection.active is result and result.mode != "pan_zoom":
        return "You are painting into the result itself. To paint strokes, press 'Brush'."
    return ""


def about(axes: ImageAxes | None) -> str:
    """Describe the image's axes and pixel size, and say which of them are assumed."""
    if axes is None:
        return ""
    grid = axes.whole(0)
    geometry = geometry_on(axes.layer, grid)
    shown = [axis for a, axis in enumerate(geometry.axes) if a not in grid.fixed]
    geometry, parts = geometry.with_axes(shown), []
    if len(shown) > 2:
        parts.append(f"Axes {geometry.names}" + " (assumed)" * (not geometry.stated))
    if geometry.calibrated:
        assumed = not all(axis.step for axis in shown if axis.name in SPACE)
        parts.append(f"Pixel size {geometry.pixel_size()}" + " (partly assumed)" * assumed)
    elif "Z" in geometry.names:
        parts.append("No pixel size, so voxels count as cubes")
    if geometry.orientation > 1:
        parts.append("The photograph has an EXIF rotation, and is shown as it is stored")
    return " ".join(f"{part}." for part in parts)


def beyond_seeds(annotation: Annotation, axes: ImageAxes) -> list[str]:
    """What the result depends on that a file of the seeds does not hold."""
    grid = annotation.grid
    used = {
        "points": annotation.points,
        "boxes or lassos": annotation.shapes,
        "further channels": annotation.images[1:],
        "planes along other axes": annotation.stack.endswith("plane")
        and axes.free(grid) != grid.space[-2:],
    }
    return [name for name, present in used.items() if present]


def objects(ids: Sequence[int]) -> str:
    """Name objects by their ascending `ids`, as in "objects 3 to 7"."""
    if len(ids) == 1:
        return f"object {ids[0]}"
    in_a_row = ids[-1] - ids[0] == len(ids) - 1
    return f"objects {ids[0]} to {ids[-1]}" if in_a_row else f"{len(ids):,} objects"
