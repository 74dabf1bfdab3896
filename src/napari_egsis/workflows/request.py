"""What the runner is asked to do and what it answers, as frozen values that cross threads."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, Protocol, Self

from napari_egsis.core.grid import Grid
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Snapshot
from napari_egsis.project.lazy_image import LazyImage
from napari_egsis.project.marks import key_of, parts_of, usual_axes
from napari_egsis.settings import Settings
from napari_egsis.workflows.overlays import Drawn


class Mode(Enum):
    CHECK = auto()
    """Only find out whether the result is up to date."""
    LIVE = auto()
    """Update what the user is looking at, and what has to agree with that."""
    COMPLETE = auto()
    """Update every plane or volume."""
    AFRESH = auto()
    """Compute the result again, also where it is up to date."""


@dataclass(frozen=True)
class Request:
    annotation: Annotation
    image: LazyImage
    project: Snapshot
    """The project's classes, and the other annotations that the result depends on."""
    present: Grid
    """The plane or volume that the user is looking at. It is computed first."""
    mode: Mode
    overlays: frozenset[str] = frozenset()
    fallback: Settings | None = None
    """The settings to use while the annotation's own lack their weights."""
    _inputs: Any = field(init=False, repr=False)

    def __post_init__(self) -> None:
        """Annotations compare without their results and their images' pixels, which count here."""
        own, others = self.annotation, self.project.annotations
        inputs = own.result, own.objects.labels, [LazyImage.of(one) for one in others]
        object.__setattr__(self, "_inputs", inputs)

    @classmethod
    def of(
        cls,
        annotation: Annotation,
        project: Snapshot,
        mode: Mode = Mode.COMPLETE,
        present: Grid | None = None,
        **options: Any,
    ) -> Self:
        step, grid, present = annotation.step, annotation.grid, present or parts_of(annotation)[0]
        others = project.sharing(annotation.set_name) if step.shared and step.learns else []
        others = [annotation if one.id == annotation.id else one for one in others if one.seeds]
        if step.shared:  # One model serves all images, so rolling the view changes no plane.
            held = set(grid.space) - set(usual_axes(annotation))
            present = grid.at({a: present.window[a][0] for a in held})
        sources = project.definitions.in_order(project.inputs(annotation))
        others += [one for one in project.annotations if one.set_name in sources]
        needed = Snapshot(tuple(others), project.definitions)
        return cls(annotation, LazyImage.of(annotation), needed, present, mode, **options)

    @property
    def settings(self) -> Settings:
        return self.annotation.settings

    def all_parts(self) -> list[Grid]:
        return self.annotation.grid.parts(self.present.space)

    def parts(self) -> list[Grid]:
        """The planes or volumes that the run covers.

        A shared model labels only the part on screen as the user paints. Other jobs keep a series
        whole, and otherwise update the parts that have a result.
        """
        annotation, result, parts = self.annotation, self.annotation.result, self.all_parts()
        if annotation.step.shared:
            whole = self.mode in (Mode.COMPLETE, Mode.AFRESH) or result.partial
            return parts if whole else [self.present]
        if annotation.stack.startswith("each") or self.mode == Mode.COMPLETE:
            return parts
        return [part for part in parts if part == self.present or key_of(part) in result.solved]

    def with_result(self, computed: Annotation) -> Self:
        return replace(
            self, annotation=self.annotation.with_result(computed.result, computed.objects)
        )

    def with_fallback(self) -> Self:
        if not self.fallback:
            return self
        annotation = replace(self.annotation, settings=self.fallback)
        return replace(self, annotation=annotation, fallback=None)


@dataclass
class Answer:
    annotation: Annotation
    """The request's annotation, with the new result and objects."""
    ids: frozenset[int] = frozenset()
    """The classes that are marked."""
    solvable: bool = False
    outdated: bool = False
    overlays: Drawn = field(default_factory=dict)
    model: Any = None
    """What the step fitted, if it had to."""
    prepared: bool = True
    """Whether the part on screen is ready for the next stroke."""
    inputs: tuple[Annotation, ...] = ()
    """The work on other sets that the run had to make or update first."""
    advice: str = ""
    """What the user should know of how the marks on screen were taken."""


class ShowPartial(Protocol):
    def __call__(self, make: Callable[[], Answer], *, surely: bool = False) -> None:
        """Take a partial answer, if it is time to show one or `surely` before a long wait."""
