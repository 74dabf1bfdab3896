"""The active tool, class and brush size, and the region for new seeds."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from napari.layers import Labels

from napari_egsis.engine.seeds import BACKGROUND, OBJECT
from napari_egsis.errors import InputError
from napari_egsis.plugin.layers.notes import role
from napari_egsis.plugin.layers.views.annotation import usual_brush
from napari_egsis.plugin.layers.views.images import uncover
from napari_egsis.plugin.layers.views.tools import make_room, take_tool, tool_in_hand
from napari_egsis.plugin.segment import slides
from napari_egsis.plugin.segment.regions import Region, draw_region, region_grid
from napari_egsis.plugin.workspace.choosing import go_to_first, new_seeds, on_offer
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.project.classes import Class, completed
from napari_egsis.project.edits import definitions
from napari_egsis.project.edits.setup import with_job
from napari_egsis.project.folder import Folder
from napari_egsis.project.job import job_named
from napari_egsis.project.view import Tool
from napari_egsis.workflows.proofreading.gestures import Correction

_TRIED = 5
"""So many of a folder's images are tried, to show one."""


class Tools:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.region: Region = "whole image"
        self.level: int | None = None
        self.painted = frozenset[int]()
        """The ids in the seeds, which napari's own controls can paint without a class."""
        self.correction: Callable[[], Correction | None] = lambda: None
        """Tells which proofreading tool is active."""
        self.correct_with: Callable[[Correction], None] = lambda _: None
        self.awaited: Tool | None = None
        """A tool that the user has asked for, and that is taken once napari can draw shapes."""
        self.shapes_ready = True
        workspace.replaced.connect(self._forget_region)

    @property
    def classes(self) -> tuple[Class, ...]:
        present = self._workspace.present
        return completed(self._workspace.project.classes, self.painted if present else ())

    @property
    def tool(self) -> Tool | None:
        layers = self._workspace.layers
        if self.correction() == "box" or self.awaited:
            return self.awaited or "box"
        return tool_in_hand(self._workspace.viewer, layers) if layers else None

    @property
    def label(self) -> int:
        layer = self._result_in_hand or self._seeds
        return int(layer.selected_label) if layer else OBJECT

    @property
    def brush_size(self) -> int | None:
        layer = self._labels_in_hand or self._seeds
        return int(layer.brush_size) if layer else None

    def use(self, tool: Tool, label: int | None = None, size: int | None = None) -> None:
        workspace = self._workspace
        if not workspace.present:
            self.new_seeds()
        annotation, _, layers = workspace.needed()
        if tool not in annotation.step.tools:
            raise InputError(f"The {tool} works only with the method 'Outline one object'.")
        label = label or self.label or OBJECT
        uncover(workspace.viewer, list(map(workspace.images.layer, annotation.images)))
        example = tool == "box" and not annotation.step.bounded
        waits = tool in ("box", "lasso") and not (example or self.shapes_ready)
        size, self.awaited = size or self.brush_size, tool if waits else None
        take_tool(workspace.viewer, layers, "brush" if example or waits else tool, label, size)
        if example:
            self.correct_with("box")
        elif waits:
            layers.get("seeds").mode = "pan_zoom"

    def follow(self) -> None:
        """Give new points and shapes the chosen class, also if napari's controls took the tool."""
        tool, layers = self.tool, self._workspace.layers
        if (
            tool
            and layers
            and tool in ("points", "box", "lasso")
            and not (self.correction() or self.awaited)
        ):
            take_tool(self._workspace.viewer, layers, tool, self.label or OBJECT, self.brush_size)

    def resize(self, size: int) -> None:
        if layer := self._labels_in_hand:
            layer.brush_size = size
        else:
            self.use(self.tool or "brush", size=size)

    def choose_class(self, label: int) -> None:
        """Choose the class to mark with. A tool that cannot mark it changes to the brush."""
        if (tool := self.correction()) and (label != BACKGROUND or tool == "refine"):
            make_room(seeds := self._workspace.needed()[2].ensure("seeds"), label)
            seeds.selected_label = label
        else:
            self._paint_with(label)

    def _paint_with(self, label: int) -> None:
        if result := self._result_in_hand:
            make_room(result, label)
            result.selected_label, result.mode = label, "paint"
        else:
            stays = self.tool == "points" or (self.tool in ("box", "lasso") and label != BACKGROUND)
            self.use(self.tool if stays and self.tool else "brush", label)

    def next_class(self) -> None:
        objects = [entry.id for entry in self.classes if entry.id != BACKGROUND]
        choose = self.choose_class if len(objects) > 1 else self._paint_with
        choose(next((label for label in objects if label > self.label), objects[0]))

    def choose_class_at(self, place: int) -> None:
        """Choose the class at this place in the list, if there is one."""
        if place < len(self.classes):
            self.choose_class(self.classes[place].id)

    def add_class(self, name: str = "") -> None:
        entry = self._workspace.edit(definitions.add_class, name)
        if self._workspace.present:
            (self.choose_class if self.correction() else self._paint_with)(entry.id)

    def edit_class(self, entry: Class) -> None:
        self._workspace.edit(definitions.edit_class, entry)

    def remove_class(self) -> None:
        """Remove the chosen class, with its strokes and objects on all images."""
        label, self.painted = self.label, self.painted - {self.label}
        self._workspace.edit(definitions.remove_class, label)
        self.choose_class(OBJECT)

    def choose_job(self, job: str) -> None:
        """Change the job. A shared job also takes the open images that have no work yet."""
        workspace, step = self._workspace, job_named(job)
        if not step.shared:
            slides.release(workspace)
        project = workspace.project
        for other in project.snapshot().in_set(workspace.choices.set_name) if step.shared else ():
            if other != project.present and other.is_blank and project.is_untouched(other):
                project.adjust(with_job(other, job))
        untouched = bool(project.present and self.brush_size == usual_brush(project.present))
        workspace.choose("the change of method", lambda annotation: with_job(annotation, job))
        if workspace.present:
            size = usual_brush(workspace.present) if untouched else None
            self.use(self.tool if self.tool and self.tool in step.tools else "brush", size=size)

    def open_folder(self, path: Path, pattern: str | None = None) -> None:
        """Offer a folder's images, in the present job. Work on another image stays as it is."""
        workspace, folder = self._workspace, Folder.opened(path.resolve(), pattern)
        workspace.edit(definitions.use_folder, folder)
        if not ((present := workspace.present) and folder.input_of(present.image)):
            workspace.show(None)
            first = list(on_offer(workspace).values())[: min(len(folder.inputs), _TRIED)]
            go_to_first(workspace, first)

    def start_afresh(self) -> None:
        """Get the tool ready for the next object, after one was kept."""
        if self.tool not in ("box", "lasso"):
            self.use("points" if self.tool == "points" else "brush", max(self.label, OBJECT))

    def new_seeds(self) -> None:
        if not (axes := self._workspace.axes):
            raise InputError("Open an image to begin.")
        new_seeds(self._workspace, axes, region_grid(axes, self.region, self.level))
        choices = self._workspace.choices
        self.use(choices.usual_tool, definitions.set_class_of(self.classes, choices.set_name))

    def _forget_region(self) -> None:
        self.region, self.level, layers = "whole image", None, self._workspace.viewer.layers
        for layer in [layer for layer in layers if role(layer) == "region"]:
            layers.remove(layer)

    def choose_region(self, region: Region) -> None:
        self.region = region
        if region == "drawn box" and (axes := self._workspace.axes):
            draw_region(axes)

    @property
    def _labels_in_hand(self) -> Any:
        layers, active = self._workspace.layers, self._workspace.viewer.layers.selection.active
        return active if layers and active in layers.all() and isinstance(active, Labels) else None

    @property
    def _result_in_hand(self) -> Any:
        layer = self._labels_in_hand
        return layer if layer and role(layer) == "result" else None

    @property
    def _seeds(self) -> Any:
        return self._workspace.layers and self._workspace.layers.get("seeds")
