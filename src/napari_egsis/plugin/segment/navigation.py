"""The list of the project's images, with their done marks and counts, and the way through it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from napari_egsis.core.objects import Status
from napari_egsis.plugin.segment.ranking import Finding, Ranking
from napari_egsis.plugin.segment.running.runs import Runs
from napari_egsis.plugin.workspace.choosing import go_to_first, on_offer
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.edits.training import with_done


@dataclass(frozen=True)
class ListedImage:
    name: str
    entry: Any
    """The image's entry in `on_offer`."""
    done: bool
    count: int | None
    """The number of objects, or None if the image has no work."""
    remark: str
    tooltip: str


class Navigation:
    def __init__(self, workspace: Workspace, runs: Runs, ranking: Ranking) -> None:
        self._workspace, self._runs, self._ranking = workspace, runs, ranking
        self.by_uncertainty = False
        """Whether the list shows the most uncertain image first."""

    @property
    def current(self) -> Any:
        present, chosen = self._workspace.present, self._workspace.chosen
        return present.id if present else chosen and chosen.layer

    def position(self) -> tuple[str, int, int]:
        """The present image's name and its place from 1, and the number of images."""
        offered, current = on_offer(self._workspace), self.current
        places = ((name, n) for n, (name, one) in enumerate(offered.items(), 1) if one == current)
        return *next(places, ("", 0)), len(offered)

    def images(self) -> list[ListedImage]:
        workspace = self._workspace
        work = {a.id: a for a in workspace.project.snapshot().in_set(workspace.choices.set_name)}
        ranked = self._ranking.ranked() if workspace.choices.step.shared else []
        findings, offered = {one.name: found for one, found in ranked}, on_offer(workspace)
        names = dict.fromkeys([*(findings if self.by_uncertainty else ()), *offered])
        return [
            _listed(name, offered[name], work.get(offered[name]), findings.get(name))
            for name in names
        ]

    def go_to(self, entry: Any) -> None:
        self._runs.after_keeps(partial(go_to_first, self._workspace, [entry]))

    def step(self, by: int) -> None:
        """Go to the next or the previous image that can be read. The last leads to the first."""
        if self._workspace.layers and self._workspace.layers.is_dragged():
            return
        entries, current = list(on_offer(self._workspace).values()), self.current
        start, count = entries.index(current) + by if current in entries else 0, len(entries)
        order = [entries[(start + by * n) % count] for n in range(count)]
        self._runs.after_keeps(partial(go_to_first, self._workspace, order))

    def toggle_done(self) -> None:
        """Take the done mark off. Or keep an open outline, set the mark, and go to the next."""
        self._workspace.sync(everything=True)
        own, now = self._workspace.needed()[0], self._runs.situation
        if own.done:
            self._workspace.change("removing the done mark", with_done(own, False))
            return
        scored = any(own.truths)  # Metrics needs the marks, and an open outline counts as well.
        if (
            _outlines(own)
            and not scored
            and (now.solvable or own.result.labels or (now.awaited and own.is_marked))
        ):
            self._runs.keep()
        self._runs.after_keeps(partial(self._finish, own.id))

    def _finish(self, key: str) -> None:
        workspace = self._workspace
        if (own := workspace.needed()[0]).id != key:  # The key was pressed again during a wait.
            return
        own = replace(own, done=True)
        workspace.change(f"marking '{own.image.name}' as done", own)
        images = self.images()
        start = next(n for n, one in enumerate(images) if one.entry == own.id)
        if left := [one.entry for one in images[start:] + images[:start] if not one.done]:
            go_to_first(workspace, left)
        else:
            self._runs.tell(news=("All images are done. Export them under Results.", own))


def _outlines(annotation: Annotation) -> bool:
    return annotation.step.can_keep and not annotation.wants_objects


def _listed(name: str, entry: Any, own: Annotation | None, found: Finding | None) -> ListedImage:
    remarks, count = [], None
    if own and not own.is_blank:
        if own.objects or own.result.has_objects or own.done:
            count = sum(row.status != Status.REJECTED for row in own.objects.rows.values())
        if _outlines(own) and own.result.labels:
            remarks.append("open outline")
        elif own.searching.is_marked:
            remarks.append("painted")
    if found and found.uncertainty is None:
        remarks.append("does not fit")
    elif found:
        remarks.append("unusual" if found.problem else f"{found.uncertainty:.0%} uncertain")
    tooltip = found.problem if found else ""
    return ListedImage(name, entry, bool(own and own.done), count, ", ".join(remarks), tooltip)
