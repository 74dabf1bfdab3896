"""What the readers give: the shapes that a file has for each of its images."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from napari_egsis.io.outlines.reading.areas import Area

LARGEST_ID = 2**62
"""The largest id that is imported, which leaves room for more in any 64-bit type."""


class Note(StrEnum):
    """What the user is told of shapes that did not become objects as they were drawn."""

    NO_AREA = "Points, lines and other shapes without an area ({}) were left out."
    NO_PIXEL = "Shapes that are too small to cover a pixel ({}) were left out."
    HIDDEN = "Shapes that others cover completely ({}) were left out."
    ELSEWHERE = "Shapes outside the chosen region ({}) were left out."
    NUCLEUS = "Cells with a nucleus ({}) were imported whole, without the nucleus's outline."
    CUT = "Shapes that cross the edge of the image or region ({}) were cut there."
    OVERLAPPED = "Shapes that overlap a smaller one ({}) lost the shared pixels to it."
    BOX = "Boxes without an outline ({}) became rectangles."
    CROWD = "Masks that are marked 'iscrowd' ({}) became one object each."
    NO_PLANE = "Shapes that name no frame or slice ({}) were put on the first."
    NEW_ID = "Shapes whose id was taken ({}) got a new one."
    STORED = "Shapes on a photograph with an EXIF rotation ({}) were placed on it as it is stored."


@dataclass(frozen=True, slots=True)
class Shape:
    """An object in one plane, which is the union of its areas."""

    areas: list[Area]
    class_name: str = ""
    id: int = 0
    """The id that this plugin exported the object with, or 0."""
    plane: tuple[int, int] | int | None = None
    """The frame and slice, or ImageJ's index among all channels, slices and frames."""


@dataclass(frozen=True)
class Category:
    """A class as a file describes it."""

    number: int = 0
    """The class's number from 1, or 0 if the file has none."""
    color: str = ""


@dataclass(eq=False)
class Drawing:
    """The shapes that one file has for one image."""

    path: Path
    image_name: str = ""
    """The image's file, perhaps with folders, if the format names it."""
    size: tuple[int, int] | None = None
    """The image's height and width, if the format states them."""
    upright: bool = False
    """Whether the programs that write this format apply a photograph's EXIF rotation."""
    series: str | None = None
    """Which of the images in that file it is, if the format says so."""
    categories: dict[str, Category] = field(default_factory=dict)
    """The file's classes by name, which all its drawings share."""
    shapes: list[Shape] = field(default_factory=list)
    notes: Counter[Note] = field(default_factory=Counter)

    def add(self, shape: Shape) -> None:
        if not shape.areas:
            self.notes[Note.NO_AREA] += 1
            return
        self.shapes.append(shape)
        if shape.class_name:
            self.categories.setdefault(shape.class_name, Category())


def id_from(value: Any) -> int:
    """An object's id, or 0 if the value cannot be one. QuPath writes whole numbers as floats."""
    usable = isinstance(value, int | float) and 0 < value <= LARGEST_ID and value == int(value)
    return int(value) if usable else 0


def size_from(height: Any, width: Any) -> tuple[int, int] | None:
    """An image's size. CVAT writes 0 for a size that it does not know."""
    return (int(height), int(width)) if height and width else None
