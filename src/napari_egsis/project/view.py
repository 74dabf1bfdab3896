"""How the work was being looked at. It is saved, but is neither undone nor counted as work."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from napari_egsis.engine.seeds import OBJECT

Tool = Literal["brush", "eraser", "points", "box", "lasso"]


@dataclass(frozen=True)
class Look:
    name: str
    opacity: float
    visible: bool = True


@dataclass(frozen=True)
class Viewpoint:
    """Lengths are in the image's own units."""

    point: tuple[float, ...]
    order: tuple[int, ...]
    ndisplay: Literal[2, 3]
    center: tuple[float, float, float]
    zoom: float
    angles: tuple[float, float, float]


@dataclass(frozen=True)
class View:
    """Of one annotation."""

    looks: Mapping[str, Look] = field(default_factory=dict)
    """Of the layers that it has, by role. One for a part that is empty is shown too."""
    viewpoint: Viewpoint | None = None
    tool: Tool = "brush"
    label: int = OBJECT
    brush_size: int | None = None


@dataclass(frozen=True)
class Controls:
    """The dock's own state."""

    live: bool = True
    outline: bool = False
    overlays: tuple[str, ...] = ()
    sections: tuple[str, ...] = ()
    """Those that are unfolded."""
    include_images: bool = False
    """Whether a saved file also holds the images that have files of their own."""
