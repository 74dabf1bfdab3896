"""The Summary dock's logic: summarise a set on all images, plot it, and follow clicks."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from napari.components import ViewerModel

from napari_egsis.core.words import counted
from napari_egsis.engine.progress import Progress
from napari_egsis.errors import InputError
from napari_egsis.io.plate_map import PlateMap, read_plate_map
from napari_egsis.measuring.plots.plot import ON_PAPER, Look, Plot, picture_of, save_plot
from napari_egsis.measuring.summaries import Summaries
from napari_egsis.plugin.jobs.compiling import ensure_compiled, ensure_table_compiled
from napari_egsis.plugin.jobs.controller import Controller
from napari_egsis.plugin.jobs.runner import Scheduler
from napari_egsis.plugin.summary.view import OVER_TIME, TABLE, View
from napari_egsis.plugin.summary.visiting import Visits
from napari_egsis.plugin.workspace.choosing import on_offer
from napari_egsis.plugin.workspace.listing import ShownTable
from napari_egsis.plugin.workspace.session import session_of
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.edits.definitions import use_plate_map
from napari_egsis.settings import Settings
from napari_egsis.workflows.exporting import check_target
from napari_egsis.workflows.exports.selection import TableOptions
from napari_egsis.workflows.runner import StepRunner
from napari_egsis.workflows.summarising import summarise_set

_OUTDATED = "The project has changed since this summary. Press Update."
_IN_THE_STATUS = 90
"""So many characters of the first note fit in the status line."""


class SummaryController(Controller):
    def __init__(self, viewer: ViewerModel, scheduler: Scheduler) -> None:
        self.session = session_of(viewer, scheduler)
        self.workspace = self.session.workspace
        super().__init__(self.workspace.viewer, scheduler)
        self.view: View | None = None
        self.listing = ShownTable()
        self.selected: int | None = None
        """The row of the listing that was clicked."""
        self.plot: Plot | None = None
        self.picture = b""
        """The plot as a PNG."""
        self.outdated = False
        self._screen: tuple[Look, float] | None = None
        self._basis: tuple[Any, dict[str, Annotation]] = None, {}
        """What the summary was made from."""
        self._joined: PlateMap | None = None
        self._subject = ""
        self._painter, self._visits = self._new_runner(), Visits(self.workspace)
        self._due, self._start = self._debounced(self._follow), self._debounced(self.update)
        self.runner.failed.connect(self._failed)
        self._painter.failed.connect(self.problems.refuse)
        self.workspace.changed.connect(self._due.trigger)
        self.workspace.replaced.connect(self._forget)
        self._start.trigger()

    @property
    def plate_map(self) -> PlateMap | None:
        return self.workspace.project.definitions.plate_map

    def update(self) -> None:
        """Bring the present set up to date on all images, and summarise it."""
        self.runner.cancel()
        self.problems.dismiss()
        try:
            project = self.session.applying.whole_project()
        except InputError as error:
            self._failed(str(error))
            return
        name, options = self.workspace.choices.set_name, self._options()
        computes = any(one.is_marked or one.searching.step.shared for one in project.annotations)

        def job(progress: Progress) -> Summaries:
            progress("Summarising", 0.0)
            if computes:
                ensure_compiled(Settings(), progress, objects=True)
            ensure_table_compiled(progress)
            return summarise_set(project, name, StepRunner(), options, progress)

        basis = self._setup(), {one.id: one for one in project.annotations}
        self.runner.submit(job, partial(self._summarised, basis, name, self.plate_map))
        self.say(f"Summarising '{name}' on all images…")

    def cancel(self) -> None:
        self.runner.cancel()
        self.say("Cancelled. Press Update to start again.")

    def set_in_sight(self, _in_sight: bool) -> None:
        """The Objects dock's filters may have changed while this dock was behind it."""
        self._due.trigger()

    def set_screen(self, look: Look, dpi: float) -> None:
        """Set the size, the colors and the resolution that plots are shown in."""
        if (look, dpi) != self._screen:
            self._screen = look, dpi
            self._draw()

    def choose(self, name: str, value: Any) -> None:
        """Set one of the view's `CHOICES`."""
        self._show(self._needed().choosing(name, value))

    def sort(self, name: str) -> None:
        again = self.listing.sorted_by == name and not self.listing.descending
        self.listing = replace(self.listing, sorted_by=name, descending=again)
        self.changed.emit()

    def click(self, x: float, y: float) -> None:
        """Go to what lies at a place of the picture, given in shares of its width and height."""
        if self.plot and (row := self.plot.row_at(x, y)) is not None:
            self.go_to(row)

    def go_to(self, row: int) -> None:
        view, self.selected = self._needed(), row
        if view["kind"] == OVER_TIME:
            self._draw()
        found = view.whole_row(row)
        name, values = self._visits.go_to(found, view.summaries.images), found.iloc[0]
        about = [f"object {values['id']}"] if "id" in values else []
        about += [f"frame {values['frame']}"] if view["kind"] == OVER_TIME else []
        about += [f"well {values['well']}"] if values.get("well") else []
        for column in dict.fromkeys(filter(None, (view["value"], view["against"]))):
            value = "none" if pd.isna(values[column]) else values[column]
            about.append(f"{column} {value if isinstance(value, str) else format(value, '.5g')}")
        self.say(f"{_OUTDATED} " * self.outdated + f"Showing {', '.join([name, *about])}.")

    def load_plate_map(self, path: Path | None) -> None:
        """Store a plate map in the project, or remove it, as one step for Undo."""
        self.workspace.edit(use_plate_map, path and read_plate_map(path))
        self._follow()

    def save_plot(self, path: Path) -> None:
        check_target(path.absolute(), self.workspace.project.snapshot())
        save_plot(self._needed().plot(ON_PAPER).figure, path)
        self.say(f"Saved {path.name}." + f" {_OUTDATED}" * self.outdated)

    def save_tables(self, folder: Path) -> None:
        names = ", ".join(path.name for path in self._needed().summaries.write(folder, tracks=True))
        self.say(f"Saved {names} in '{folder.name}'." + f" {_OUTDATED}" * self.outdated)

    def close(self) -> None:
        self.halt()
        self._visits.clear()

    def halt(self) -> None:
        super().halt()
        self.workspace.changed.disconnect(self._due.trigger)
        self.workspace.replaced.disconnect(self._forget)

    def _needed(self) -> View:
        if not self.view:
            raise InputError("There is no summary yet. Press Update.")
        return self.view

    def _options(self) -> TableOptions:
        table = self.session.exporting.table
        return table.options(self.workspace.project.annotations) if table else TableOptions()

    def _setup(self) -> Any:
        """All that a summary depends on, apart from the annotations and the plate map."""
        workspace, options = self.workspace, self._options()
        project = workspace.project.snapshot()
        return (
            (workspace.choices.set_name, replace(project.definitions, plate_map=None)),
            (project.revision, project.folder and project.folder.pixel_size),
            (sorted(on_offer(workspace)), options.filters, options.unit),
        )

    def _has_changed(self) -> bool:
        """Browsing adds and drops annotations without work, which change no result."""
        setup, then = self._basis
        now = {one.id: one for one in self.workspace.project.annotations}
        came_or_went = (now.get(key) or then[key] for key in now.keys() ^ then.keys())
        return (
            setup != self._setup()
            or any(now[key] != then[key] for key in now.keys() & then.keys())
            or any(map(_has_work, came_or_went))
        )

    def _summarised(self, basis: Any, name: str, joined: PlateMap | None, found: Summaries) -> None:
        self._basis, self._subject, self._joined = basis, name, joined
        self.outdated = self._has_changed()
        self._show(View(found, self.view.picked if self.view else {}))
        self._follow()
        self._tell()

    def _follow(self) -> None:
        self._visits.follow()
        if not (view := self.view):
            self.changed.emit()
            return
        before, self.outdated = (self.outdated, self._joined), self._has_changed()
        if self.plate_map != self._joined:
            self._joined = self.plate_map
            self._show(replace(view, summaries=view.summaries.with_plate_map(self._joined)))
        if before != (self.outdated, self._joined):
            self._tell()
            self.changed.emit()

    def _show(self, view: View | None) -> None:
        self.view, self.selected, self.plot = view, None, None
        table = view.table() if view and view["kind"] == TABLE else pd.DataFrame()
        self.listing = replace(self.listing, table=table)
        self._draw()
        self.changed.emit()

    def _draw(self) -> None:
        if not (self.view and self.view.is_plot and self._screen):
            self._painter.cancel()
            self.picture = b""
            return
        view, (look, dpi), selected = self.view, self._screen, self.selected

        def job(_: Progress) -> tuple[Plot, bytes]:
            plot = view.plot(look, selected)
            return plot, picture_of(plot.figure, "png", dpi)

        self._painter.submit(job, self._drawn)

    def _drawn(self, drawn: tuple[Plot, bytes]) -> None:
        self.plot, self.picture = drawn
        self.changed.emit()

    def _tell(self) -> None:
        summaries = self._needed().summaries
        images, notes = summaries.images, summaries.notes
        noun = "detection" if "frame" in images else "object"
        found = f"{counted(len(summaries.objects), noun)} in " * ("count" in images)
        found = (
            f"{counted(tracks, 'track')}, {found}" if (tracks := len(summaries.tracks)) else found
        )
        wells = summaries.wells["well"].nunique()
        said = [
            _OUTDATED * self.outdated,
            f"'{self._subject}': {found}{counted(images['image'].nunique(), 'image')}"
            + (f" of {counted(wells, 'well')}." if wells else "."),
        ]
        if notes and not self.outdated:
            cut = len(notes[0]) > _IN_THE_STATUS
            said += [notes[0][:_IN_THE_STATUS] + "…" * cut, "See Notes." * bool(cut or notes[1:])]
        self.say(" ".join(filter(None, said)))

    def _failed(self, text: str) -> None:
        if self.view:
            self.problems.refuse(text)
            self._tell()
        else:
            self.say(text)

    def _forget(self) -> None:
        self.runner.cancel()
        self.outdated = False
        self._visits.clear()
        self._show(None)
        self.say("Press Update to summarise this project.")


def _has_work(one: Annotation) -> bool:
    blank = Annotation.blank(one.images, one.grid, one, stack=one.stack)
    return one != replace(blank, id=one.id, case=one.case, truths=one.truths)
