"""How long work reports on itself, and is stopped."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Told what is being done and the share that is finished. It may raise to stop the work."""


def silent(stage: str, share: float) -> None:
    """The progress that nobody watches."""
