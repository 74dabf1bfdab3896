"""The entries of `work.json`. A string that stands for an array names a TIFF beside it."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from napari_egsis.project.annotation import Job, Stack
from napari_egsis.project.classes import Class
from napari_egsis.project.images import Reference, Shapes
from napari_egsis.project.prompts import Point, Shape
from napari_egsis.project.view import Controls, View


class Window(BaseModel):
    level: int = 0
    window: tuple[tuple[int, int], ...] | None = None
    """None for the whole level."""


class Patch(Window):
    array: str


class ImageEntry(BaseModel):
    name: str
    options: dict[str, Any]
    notes: dict[str, Any]
    shapes: Shapes | None = None
    """None if each level is a patch."""
    dtype: str | None = None
    file: Reference | None = None
    relative_path: str | None = None
    patches: list[Patch] = []


class TruthEntry(BaseModel):
    array: str
    options: dict[str, Any]
    notes: dict[str, Any]


class LabelsEntry(BaseModel):
    corner: tuple[int, ...]
    array: str


class AnnotationEntry(BaseModel):
    id: str
    images: list[int] = Field(min_length=1)
    region: Window = Window()
    channel_axis: int | None = None
    stack: Stack = "volume"
    job: Job | None = None
    parted: bool = False
    settings: dict[str, Any]
    classes: list[Class] = []
    strokes: str | None = None
    elsewhere: list[LabelsEntry] = []
    strokes_mark_box: bool = False
    points: list[Point] = []
    shapes: list[Shape] = []
    result: str | None = None
    """With the hand edits."""
    edited: str | None = None
    computed: str | None = None
    """The result without them."""
    solved: dict[str, tuple[str, str]] | None = None
    result_settings: dict[str, Any] | None = None
    partial: bool = False
    weights: dict[str, str] = {}
    doubtful: list[dict[int, int]] = []
    tracks: str | None = None
    objects: str | None = None
    object_classes: dict[int, str] = {}
    objects_elsewhere: list[LabelsEntry] = []
    rejected: str | None = None
    rejected_elsewhere: list[LabelsEntry] = []
    found: str | None = None
    found_classes: dict[int, int] | None = None
    """None if the result is not parted."""
    former: str | None = None
    """Found objects that the result lacks now, for their ids."""
    imported: list[LabelsEntry] = []
    truths: list[TruthEntry | None] = []
    case: str = ""
    view: View = View()


class FolderEntry(BaseModel):
    path: Path
    relative_path: str | None = None
    pattern: str | None = None
    """For the names of its files, if the user gave one."""


class Index(BaseModel):
    images: list[ImageEntry]
    annotations: list[AnnotationEntry] = Field(min_length=1)
    present: str | None = None
    controls: Controls = Controls()
    folder: FolderEntry | None = None
