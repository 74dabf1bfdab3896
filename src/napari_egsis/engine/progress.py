"""The callback through which long work reports its progress and is cancelled."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Gets the stage's name and the share that is finished. It may raise to cancel the work."""


def silent(stage: str, share: float) -> None:
    """Ignore a report of progress."""
