"""Errors, which are shown apart from the status line so that no progress report replaces them."""

from psygnal import Signal


class Problems:
    changed = Signal()

    def __init__(self) -> None:
        self._refusal = ""
        self._failures: dict[str, str] = {}

    @property
    def text(self) -> str:
        return "\n".join(filter(None, (*self._failures.values(), self._refusal)))

    def refuse(self, text: str) -> None:
        """Show why the user's last action was refused, until their next action."""
        if text != self._refusal:
            self._refusal = text
            self.changed.emit()

    def fail(self, task: str, text: str) -> None:
        """Show a background task's error, until it is dismissed or the task succeeds."""
        if text != self._failures.get(task, ""):
            self._failures[task] = text
            self.changed.emit()

    def dismiss(self) -> None:
        self._refusal, self._failures = "", {}
        self.changed.emit()
