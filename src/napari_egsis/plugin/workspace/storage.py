"""Save a workspace's project, keep a copy of what is unsaved, and open another."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from psygnal import Signal

from napari_egsis.engine.progress import Progress
from napari_egsis.errors import InputError
from napari_egsis.plugin.jobs.runner import Runner, Scheduler
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.project.document import Document, Home, Snapshot
from napari_egsis.project.folder import Folder
from napari_egsis.project.images import ProjectImage
from napari_egsis.project.storage.files import check_unchanged, read_project, save_project
from napari_egsis.project.storage.recovery import Offer, Recovery, offers
from napari_egsis.project.storage.references import load

AUTOSAVE_SECONDS = 1.0
_SECONDS_PER_IMAGE = 0.01
"""The recovery copy of a large project is written less often, since that slows the window down."""


class Storage:
    changed = Signal()

    def __init__(self, workspace: Workspace, scheduler: Scheduler) -> None:
        self._workspace, self._scheduler = workspace, scheduler
        self.saver, self._autosaver = Runner(scheduler), Runner(scheduler)
        self.opener = Runner(scheduler)
        self.opener.failed.connect(workspace.problems.refuse)
        self._recovery, self._due, self._recoverable, self._closed = Recovery(), False, False, False
        self.offers = offers()
        self.note = ""
        """What the user should know about the last save."""
        workspace.changed.connect(self._schedule)
        self.saver.failed.connect(self._save_failed)
        self.saver.idled.connect(self.changed.emit)
        self._autosaver.failed.connect(self._autosave_failed)

    @property
    def missing(self) -> ProjectImage | None:
        """An image on screen whose pixels cannot be read."""
        present = self._workspace.present
        images = present.images if present else ()
        return next((i for i in images if present and i.pixels.lack(present.grid)), None)

    def save(self, path: Path | None = None) -> None:
        """Save in the background, by default to the project's own file."""
        self._workspace.sync(everything=True)
        project = self._workspace.project
        if not project.annotations:
            raise InputError("There is nothing to save yet. Open an image, and paint on it.")
        if self.saver.busy:
            raise InputError("The last save is still being written. Save again when it is done.")
        if path is None:
            assert project.home
            check_unchanged(project.home)
            path = project.home.path
        snapshot = self._snapshot()
        self.saver.submit(
            partial(save_project, path, snapshot), partial(self._saved, project, snapshot)
        )
        self.changed.emit()

    def open(self, path: Path) -> None:
        """Read a project in the background, and then go over to it."""

        def read(progress: Progress) -> Document:
            progress(f"Opening {path.name}", 0.0)
            return read_project(path)

        self.opener.submit(read, self.use)

    def use(self, project: Document, layers: Mapping[int | str, Any] = {}) -> None:
        """Replace the project. If the old one was unsaved, it is offered for recovery."""
        self._leave()
        self._use(project, layers, Recovery())

    def recover(self, offer: Offer) -> None:
        recovery = Recovery(offer.folder)
        try:
            project = recovery.read()
            self._leave()
        except InputError:
            recovery.leave()
            self.look_for_offers()
            raise
        self._use(project, {}, recovery)

    def discard(self, offer: Offer) -> None:
        try:
            offer.discard()
        finally:
            self.look_for_offers()

    def postpone(self) -> None:
        """Hide the offers of unsaved work until the next window opens."""
        self.offers = []
        self.changed.emit()

    def locate(self, path: Path, *, accept: bool = False) -> None:
        """Load the missing image from `path`, and look beside it for other missing images."""
        image, workspace = self.missing, self._workspace
        assert image
        before, folder = image.pixels.path, workspace.project.folder
        load(image.pixels, path, accept=accept)
        if before and folder and not folder.inputs and before.is_relative_to(folder.path):
            depth = len(before.relative_to(folder.path).parts)
            moved = [path, *path.resolve().parents][depth]
            workspace.project.folder = Folder.reopened(moved, folder.pattern).sized(
                folder.pixel_size
            )
        for other in (i.pixels for a in workspace.project.annotations for i in a.images):
            if not other.levels and other.reference and not other.reference.path.exists():
                with suppress(InputError):
                    load(other, path.with_name(other.reference.path.name))
        workspace.project.touch()
        workspace.reload()

    def close(self) -> None:
        """Stop all work and store what is unsaved, because the window has closed."""
        if not self._closed:
            self._closed = True
            self.opener.cancel()
            self._workspace.halt()
            self._leave()

    def secure(self) -> None:
        """Wait until any unsaved work can be recovered."""
        self.saver.finish()
        if not self._closed:
            self._workspace.settle()
        self._workspace.pull(everything=True)
        try:
            self._autosave_job()(lambda *_: None)
        except InputError as error:
            raise InputError(
                f"The unsaved work would be lost, so save it first. {error}"
            ) from error

    def _leave(self) -> None:
        self.secure()
        self._recovery.leave()

    def _use(self, project: Document, layers: Mapping[int | str, Any], recovery: Recovery) -> None:
        self._recovery, self._recoverable, self.note = recovery, project.unsaved, ""
        self._workspace.use(project, layers)
        self.look_for_offers()

    def look_for_offers(self) -> None:
        self.offers = offers()
        self.changed.emit()

    def _snapshot(self) -> Snapshot:
        self._workspace.note_view()
        return self._workspace.project.snapshot()

    def _saved(
        self, project: Document, snapshot: Snapshot, outcome: tuple[Home, list[str]]
    ) -> None:
        home, remarks = outcome
        project.mark_saved(snapshot, home)
        self.note = "".join(f"\n{remark}" for remark in remarks)
        self._workspace.problems.fail("save", "")
        self._schedule()

    def _save_failed(self, text: str) -> None:
        self._workspace.problems.fail("save", f"Not saved. {text}")

    def _autosave_failed(self, text: str) -> None:
        self._workspace.problems.fail("autosave", f"Unsaved work is not safe from a crash. {text}")

    def _schedule(self) -> None:
        if not self._due and (self._recoverable or self._workspace.project.unsaved):
            self._due = True
            slow = _SECONDS_PER_IMAGE * len(self._workspace.project.annotations)
            self._scheduler.later(max(AUTOSAVE_SECONDS, slow), self._autosave)

    def _autosave(self) -> None:
        self._due = False
        if not self._closed:
            problems = self._workspace.problems
            self._autosaver.submit(self._autosave_job(), lambda _: problems.fail("autosave", ""))

    def _autosave_job(self) -> Any:
        recovery, project = self._recovery, self._workspace.project
        self._recoverable = project.unsaved
        turn, home = recovery.turn(), project.home
        snapshot = self._snapshot() if project.unsaved else None

        def job(_: Progress) -> None:
            recovery.write(turn, snapshot, home)

        return job
