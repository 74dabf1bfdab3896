"""What is in the user's hand: a tool, a class, a brush size, and the region for new seeds."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari.layers import Labels

from napari_egsis.engine.seeds import BACKGROUND, OBJECT
from napari_egsis.errors import InputError
from napari_egsis.plugin.layers.notes import role
from napari_egsis.plugin.layers.views.images import uncover
from napari_egsis.plugin.layers.views.tools import make_room, take_tool, tool_in_hand
from napari_egsis.plugin.segment.classifying import following
from napari_egsis.plugin.segment.regions import Region, draw_region, region_grid
from napari_egsis.plugin.workspace.choosing import go_to_first, new_seeds, on_offer
from napari_egsis.plugin.workspace.folders import open_folder
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.project.annotation import Annotation, Job
from napari_egsis.project.classes import Class, completed, usual_class
from napari_egsis.project.view import Tool

TOOLS: dict[Job, tuple[Tool, ...]] = {
    "outline": ("brush", "eraser", "points", "box", "lasso"),
    "regions": ("brush", "eraser", "points"),
    "find": ("brush", "eraser", "points"),
    "classify": ("brush", "eraser", "points"),
}
_TRIED = 5
"""So many of a folder's images are tried, to show one."""


class Tools:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.region: Region = "whole image"
        self.level: int | None = None
        self.painted = frozenset[int]()
        """The ids in the seeds, which napari's own controls can paint without a class."""
        self.correcting: Callable[[], bool] = lambda: False
        """Whether a proofreading tool is in hand."""

    @property
    def classes(self) -> tuple[Class, ...]:
        present = self._workspace.present
        return completed(self._workspace.choices.classes, self.painted if present else ())

    @property
    def tool(self) -> Tool | None:
        layers = self._workspace.layers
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
        if tool not in TOOLS[annotation.job]:
            raise InputError(f"A {tool} marks one object. Choose 'Outline one object' for that.")
        label = label or self.label or OBJECT
        uncover(workspace.viewer, list(map(workspace.images.layer, annotation.images)))
        take_tool(workspace.viewer, layers, tool, label, size or self.brush_size)

    def follow(self) -> None:
        """Selecting a point makes napari take its class for the next ones."""
        if self.tool == "points" and (layers := self._workspace.layers):
            take_tool(
                self._workspace.viewer, layers, "points", self.label or OBJECT, self.brush_size
            )

    def resize(self, size: int) -> None:
        if layer := self._labels_in_hand:
            layer.brush_size = size
        else:
            self.use(self.tool or "brush", size=size)

    def choose_class(self, label: int) -> None:
        """Points, the result and proofreading stay in hand; all else gives way to the brush."""
        if self.correcting() and label != BACKGROUND:
            make_room(seeds := self._workspace.needed()[2].ensure("seeds"), label)
            seeds.selected_label = label
        else:
            self._paint_with(label)

    def _paint_with(self, label: int) -> None:
        if result := self._result_in_hand:
            make_room(result, label)
            result.selected_label, result.mode = label, "paint"
        else:
            self.use("points" if self.tool == "points" else "brush", label)

    def next_class(self) -> None:
        objects = [entry.id for entry in self.classes if entry.id != BACKGROUND]
        choose = self.choose_class if len(objects) > 1 else self._paint_with
        choose(next((label for label in objects if label > self.label), objects[0]))

    def add_class(self) -> None:
        entry = usual_class(self.classes[-1].id + 1)
        while entry.name in self._names:
            entry = replace(entry, name=f"{entry.name}'")
        self.edit_class(entry)
        if self._workspace.present:
            self._paint_with(entry.id)

    def edit_class(self, entry: Class) -> None:
        """Kept objects know their class by its name, so no two may share one."""
        if entry.name in self._names and (entry.id, entry.name) not in (
            (one.id, one.name) for one in self.classes
        ):
            raise InputError(f"Another class is called '{entry.name}' already.")
        self._workspace.settle()
        annotation = replace(self._workspace.choices, classes=self.classes)
        self._change(
            "a change of classes", annotation.with_classes(completed([*self.classes, entry]))
        )

    def remove_class(self) -> None:
        """The chosen one, with its strokes and its objects."""
        self._workspace.settle()
        label, self.painted = self.label, self.painted - {self.label}
        self._change("removing a class", self._workspace.choices.without_class(label))
        self.choose_class(OBJECT)

    def choose_job(self, job: Job) -> None:
        """Images that were only opened join a classifier's job too."""
        project = self._workspace.project
        if job != "classify":
            following.release(self._workspace)
        for other in project.annotations if job == "classify" else ():
            if other != project.present and other.is_blank and project.is_untouched(other):
                project.adjust(other.with_job(job))
        self._workspace.choose("the change of job", lambda annotation: annotation.with_job(job))
        if self._workspace.present:
            self.use(self.tool if self.tool in TOOLS[job] else "brush")

    def open_folder(self, path: Path, pattern: str | None = None) -> None:
        """To teach on some of its images. Work on another image stays as it is."""
        workspace = self._workspace
        folder, present = open_folder(workspace, path, pattern), workspace.present
        if present and folder.input_of(present.image):
            self.choose_job("classify")
            return
        workspace.show(None)
        self.choose_job("classify")
        go_to_first(
            workspace, list(on_offer(workspace).values())[: min(len(folder.inputs), _TRIED)]
        )

    def start_afresh(self) -> None:
        """For the next object."""
        if self.tool not in ("box", "lasso"):
            self.use("points" if self.tool == "points" else "brush", max(self.label, OBJECT))

    def new_seeds(self) -> None:
        if not (axes := self._workspace.axes):
            raise InputError("Open an image to begin.")
        new_seeds(self._workspace, axes, region_grid(axes, self.region, self.level))
        self.use(self._workspace.choices.usual_tool, OBJECT)

    def choose_region(self, region: Region) -> None:
        self.region = region
        if region == "drawn box" and (axes := self._workspace.axes):
            draw_region(axes)

    def _change(self, name: str, annotation: Annotation) -> None:
        if self._workspace.present:
            self._workspace.change(name, annotation)
        else:
            self._workspace.template = annotation

    @property
    def _names(self) -> set[str]:
        return {entry.name for entry in self.classes}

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
