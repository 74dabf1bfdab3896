"""What is in the user's hand: a tool, a class, a brush size, and the region for new seeds."""

from dataclasses import replace
from typing import Any

from napari_egsis.engine.evidence.seeds import BACKGROUND, OBJECT
from napari_egsis.errors import InputError
from napari_egsis.plugin.layers.views.tools import take_tool, tool_in_hand
from napari_egsis.plugin.segment.regions import Region, draw_region, region_grid
from napari_egsis.plugin.workspace.choosing import new_seeds
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.project.annotation import Job
from napari_egsis.project.classes import Class, completed, usual_class
from napari_egsis.project.view import Tool

TOOLS: dict[Job, tuple[Tool, ...]] = {
    "outline": ("brush", "eraser", "points", "box", "lasso"),
    "regions": ("brush", "eraser", "points"),
    "find": ("brush", "eraser", "points"),
}


class Tools:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.region: Region = "whole image"
        self.level: int | None = None
        self.painted = frozenset[int]()
        """The ids in the seeds, which napari's own controls can paint without a class."""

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
        return int(self._seeds.selected_label) if self._seeds else OBJECT

    @property
    def brush_size(self) -> int | None:
        return int(self._seeds.brush_size) if self._seeds else None

    def use(self, tool: Tool, label: int | None = None, size: int | None = None) -> None:
        workspace = self._workspace
        if not workspace.present:
            self.new_seeds()
        annotation, _, layers = workspace.needed()
        if tool not in TOOLS[annotation.job]:
            raise InputError(f"A {tool} marks one object. Choose 'Outline one object' for that.")
        label = label or self.label or OBJECT
        take_tool(workspace.viewer, layers, tool, label, size or self.brush_size)

    def resize(self, size: int) -> None:
        self.use(self.tool or "brush", size=size)

    def choose_class(self, label: int) -> None:
        """Points stay in hand if they were; any other tool gives way to the brush."""
        self.use("points" if self.tool == "points" else "brush", label)

    def next_class(self) -> None:
        objects = [entry.id for entry in self.classes if entry.id != BACKGROUND]
        self.choose_class(next((label for label in objects if label > self.label), objects[0]))

    def add_class(self) -> None:
        self.edit_class(entry := usual_class(self.classes[-1].id + 1))
        if self._workspace.present:
            self.choose_class(entry.id)

    def edit_class(self, entry: Class) -> None:
        workspace = self._workspace
        annotation = replace(workspace.choices, classes=completed([*self.classes, entry]))
        if workspace.present:
            workspace.change("a change of classes", annotation)
        else:
            workspace.template = annotation

    def choose_job(self, job: Job) -> None:
        self._workspace.choose("the change of job", lambda annotation: annotation.with_job(job))
        if self._workspace.present:
            self.use(self.tool if self.tool in TOOLS[job] else "brush")

    def start_afresh(self) -> None:
        """For the next object."""
        if self.tool not in ("box", "lasso"):
            self.choose_class(self.label if self.label > BACKGROUND else OBJECT)

    def new_seeds(self) -> None:
        if not (axes := self._workspace.axes):
            raise InputError("Open an image to begin.")
        new_seeds(self._workspace, axes, region_grid(axes, self.region, self.level))
        self.use("brush", OBJECT)

    def choose_region(self, region: Region) -> None:
        self.region = region
        if region == "drawn box" and (axes := self._workspace.axes):
            draw_region(axes)

    @property
    def _seeds(self) -> Any:
        return self._workspace.layers and self._workspace.layers.get("seeds")
