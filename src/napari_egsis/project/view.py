"""How the work was being looked at. It is saved, but is neither undone nor counted as work."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from napari_egsis.engine.seeds import OBJECT

Tool = Literal["brush", "eraser", "points", "box", "lasso"]
DockStep = Literal["Images", "Segment", "Review", "Results"]


@dataclass(frozen=True)
class Look:
    name: str
    opacity: float
    visible: bool = True


@dataclass(frozen=True)
class Viewpoint:
    """The sliders and the camera, with lengths in the image's own units."""

    point: tuple[float, ...]
    order: tuple[int, ...]
    ndisplay: Literal[2, 3]
    center: tuple[float, float, float]
    zoom: float
    angles: tuple[float, float, float]


@dataclass(frozen=True)
class View:
    """How one annotation is shown, and the tool that was in use on it."""

    looks: Mapping[str, Look] = field(default_factory=dict)
    """The look of each layer, by role. A role listed here gets a layer even if it is empty."""
    viewpoint: Viewpoint | None = None
    tool: Tool = "brush"
    label: int = OBJECT
    brush_size: int | None = None


@dataclass(frozen=True)
class Controls:
    """The dock's own state."""

    live: bool = True
    outline: bool = False
    by_class: bool | None = None
    """Whether objects have their class's color. With None, they do if classes matter."""
    by_family: bool = False
    """Whether tracks that are not colored by class have the color of their first ancestor."""
    tracks: bool = True
    """Whether a time-lapse has a Tracks layer."""
    overlays: tuple[str, ...] = ()
    step: DockStep | None = None
    """The step that the user has chosen, if any."""
    sections: tuple[str, ...] = ()
    """The sections that are unfolded."""
    include_images: bool = False
    """Whether a saved file also holds the images that have files of their own."""
