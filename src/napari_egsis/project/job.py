"""What the project knows of each kind of step, which the dock calls a job."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Literal

from napari_egsis.core.grid import Grid
from napari_egsis.errors import InputError
from napari_egsis.project.view import Tool

if TYPE_CHECKING:
    from napari_egsis.project.annotation import Annotation
    from napari_egsis.project.document import Snapshot

JOBS: dict[str, type["Job"]] = {}
"""Every kind of step by its key. Defining a subclass with a `key` adds it."""


class Job:
    """The traits of a kind of step. `workflows.step.Step` adds how it is computed."""

    key: ClassVar[str]
    """The name under which projects store the job."""
    title: ClassVar[str]
    tooltip: ClassVar[str] = ""
    advice: ClassVar[tuple[str, str, str]] = ("", "", "")
    """What the dock says without marks, with too few marks, and with a result."""
    tools: ClassVar[tuple[Tool, ...]] = ("brush", "eraser", "points", "box")
    bounded: ClassVar[bool] = False
    """Whether a box or a lasso bounds the result. Otherwise, a box marks an example."""
    reach: ClassVar[Literal["local", "image"]] = "image"
    seeded: ClassVar[bool] = False
    """Whether it spreads the marks with the seeded engine, and so can use SAM."""
    finds_objects: ClassVar[bool | None] = True
    """Whether it gives objects or pixel classes. With None, the user chooses."""
    shared: ClassVar[bool] = False
    """Whether one model, with one choice of settings, serves every image of the set."""
    learns: ClassVar[bool] = False
    """Whether its marks train a classifier."""
    can_keep: ClassVar[bool] = False
    """Whether Keep turns its result into accepted objects, and clears its marks."""
    keeps_ids: ClassVar[bool] = False
    """Whether it makes one object of each in the parent set, under the same id."""
    controls: ClassVar[tuple[str, ...]] = ("splitting", "training")
    """What the dock shows for it: those two panels, or fields of `SetOptions`."""

    def __init_subclass__(cls) -> None:
        if "key" in vars(cls):
            JOBS[cls.key] = cls

    @classmethod
    def painted_ids(cls, annotation: "Annotation", project: "Snapshot") -> frozenset[int]:
        """The classes that an annotation's result is made from."""
        return annotation.seeds.ids

    @classmethod
    def checksums(
        cls, annotation: "Annotation", parts: Sequence[Grid], project: "Snapshot"
    ) -> dict[Grid, str]:
        """A checksum of all but the pixels that each part's result depends on.

        A part is a plane or a volume. One that can have no result yet may be left out.
        """
        raise NotImplementedError


def job_named(key: str) -> type[Job]:
    if key not in JOBS:
        raise InputError(f"There is no job called {key!r}. The jobs are {', '.join(JOBS)}.")
    return JOBS[key]
