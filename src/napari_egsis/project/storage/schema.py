"""The entries of `work.json`. A string that stands for an array names a TIFF beside it."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from napari_egsis.core.objects import Pin, Status
from napari_egsis.io.plate_map import PlateMap
from napari_egsis.io.source.pixel_size import PixelSize
from napari_egsis.project.annotation import FIRST_SET, Stack
from napari_egsis.project.classes import Class
from napari_egsis.project.images import Reference, Shapes
from napari_egsis.project.options import Ratio
from napari_egsis.project.prompts import Point, Shape
from napari_egsis.project.view import Controls, View


class Region(BaseModel):
    level: int = 0
    window: tuple[tuple[int, int], ...] | None = None
    """The part of the level that is stored, or None for all of it."""


class Patch(Region):
    array: str


class ImageEntry(BaseModel):
    name: str
    options: dict[str, Any]
    notes: dict[str, Any]
    shapes: Shapes | None = None
    """The shape of each level, or None if every level is stored whole."""
    dtype: str | None = None
    file: Reference | None = None
    relative_path: str | None = None
    patches: list[Patch] = []
    only_trains: bool = False


class TruthEntry(BaseModel):
    array: str
    options: dict[str, Any]
    notes: dict[str, Any]


class LabelsEntry(BaseModel):
    """One piece of a label store. Where pieces overlap, the last label other than 0 counts."""

    corner: tuple[int, ...] | None = None
    """Where the piece starts, or None if it covers the annotation's region."""
    array: str
    offset: int = 0
    """A number that is added to each value of the array."""


class ObjectsEntry(BaseModel):
    labels: list[LabelsEntry] = []
    rejected: list[LabelsEntry] = []
    former: list[LabelsEntry] = []
    imported: list[LabelsEntry] = []
    rows: list[tuple[int, int, Status, int, int]] = []
    """The id, class, status, parent and predecessor of each object."""
    examples: list[int] = []
    """The objects whose class the user has set."""
    pins: list[Pin] = []


class AnnotationEntry(BaseModel):
    id: str
    images: list[int]
    region: Region = Region()
    channel_axis: int | None = None
    stack: Stack = "volume"
    set_name: str = FIRST_SET
    job: str
    parted: bool = False
    settings: dict[str, Any]
    classifier: int | None = None
    """The place of a trained or opened classifier in the index's list."""
    earlier_classifier: int | None = None
    job_settings: dict[str, dict[str, Any]] = {}
    set_aside: "AnnotationEntry | None" = None
    strokes: list[LabelsEntry] = []
    strokes_mark_box: bool = False
    points: list[Point] = []
    shapes: list[Shape] = []
    result: str | None = None
    """The result with the hand edits."""
    edited: str | None = None
    computed: str | None = None
    """The result without the hand edits."""
    solved: dict[str, tuple[str, str]] | None = None
    result_settings: dict[str, Any] | None = None
    has_objects: bool = False
    partial: bool = False
    weights: dict[str, str] = {}
    doubtful: list[dict[int, int]] = []
    tracks: str | None = None
    warning: str = ""
    held_for: str = ""
    objects: ObjectsEntry = ObjectsEntry()
    truths: list[TruthEntry | None] = []
    case: str = ""
    done: bool = False
    view: View = View()


class FolderEntry(BaseModel):
    path: Path
    relative_path: str | None = None
    pattern: str | None = None
    """The pattern that groups the folder's files, if the user gave one."""
    pixel_size: PixelSize = PixelSize()
    """The size that the user gave to all its images."""


class ConditionEntry(BaseModel):
    """A range with a limit at either end, or else the values to leave out."""

    column: str
    low: float | None = None
    high: float | None = None
    excluded: list[bool | str] = []


class OptionsEntry(BaseModel):
    parent: str = ""
    inside: int | None = None
    without: str = ""
    distance: float = 0.0
    sensitivity: float = 0.0
    phenotypes: bool = False
    dinov2: bool = False
    thresholds: list[tuple[int, ConditionEntry]] = []
    """Each with the id of its class."""
    ratios: list[Ratio] = []
    filters: list[ConditionEntry] = []


class Index(BaseModel):
    images: list[ImageEntry]
    classes: list[Class]
    sets: list[str] = Field(min_length=1)
    options: dict[str, OptionsEntry] = {}
    plate_map: PlateMap | None = None
    classifiers: list[dict[str, Any]] = []
    annotations: list[AnnotationEntry] = Field(min_length=1)
    present: str | None = None
    controls: Controls = Controls()
    folder: FolderEntry | None = None
