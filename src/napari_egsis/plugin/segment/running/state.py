"""The named states of the Segment dock's runs."""

from dataclasses import dataclass
from enum import Enum, auto

from napari_egsis.project.annotation import Annotation
from napari_egsis.workflows.request import Mode


class Phase(Enum):
    """Where the last request stands."""

    IDLE = auto()
    WORKING = auto()
    SLOW = auto()
    """It has been awaited for long enough to say so."""
    STREAMING = auto()
    """The result on screen is the part that the run has done so far."""
    CANCELLED = auto()


class Pending(Enum):
    """What the user has asked for beyond 'Live'. It lapses when the annotation changes."""

    NOTHING = auto()
    RECOMPUTE = auto()
    FINISH = auto()
    KEEP = auto()
    """This one outlasts further marks, which are those of the next object."""
    PAUSE = auto()
    """A run was cancelled, so looking through the planes must not resume it."""

    def mode(self, *, live: bool) -> Mode:
        usual = Mode.LIVE if live and self is Pending.NOTHING else Mode.CHECK
        asked = {
            Pending.RECOMPUTE: Mode.AFRESH,
            Pending.FINISH: Mode.LIVE,
            Pending.KEEP: Mode.COMPLETE,
        }
        return asked.get(self, usual)


@dataclass(frozen=True)
class Situation:
    """All that the status line is made from."""

    phase: Phase = Phase.IDLE
    ids: frozenset[int] = frozenset()
    """The classes that are marked."""
    solvable: bool = False
    outdated: bool = False
    compiling: bool = False
    keeping: int = 0
    """How many keeps wait for their results."""
    advice: str = ""
    """What the step says of the marks on screen."""
    error: str = ""
    news: tuple[str, Annotation | None] = ("", None)
    """What was just done, and the annotation for which that holds."""

    @property
    def awaited(self) -> bool:
        return self.phase in (Phase.WORKING, Phase.SLOW)
