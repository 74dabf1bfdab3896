"""The Objects dock's logic: keep a table of the chosen objects, and tie it to the canvas."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from napari.components import ViewerModel

from napari_egsis.engine.progress import Progress
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.errors import InputError
from napari_egsis.measuring.conditions import Filter, Range
from napari_egsis.plugin.jobs.compiling import ensure_table_compiled
from napari_egsis.plugin.jobs.controller import Controller
from napari_egsis.plugin.jobs.runner import Scheduler
from napari_egsis.plugin.layers import canvas
from napari_egsis.plugin.layers.notes import role
from napari_egsis.plugin.layers.transforms import level_shapes
from napari_egsis.plugin.objects.choices import Choices
from napari_egsis.plugin.objects.listing import summary
from napari_egsis.plugin.objects.marks import RowMarks, labels_of
from napari_egsis.plugin.workspace.listing import ShownTable
from napari_egsis.plugin.workspace.selection import Selected
from napari_egsis.plugin.workspace.session import session_of
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.edits import definitions
from napari_egsis.project.edits import options as edits
from napari_egsis.project.edits.objects import set_class
from napari_egsis.project.options import Ratio, SetOptions
from napari_egsis.workflows.caveats import warning
from napari_egsis.workflows.exports.contents import as_kept
from napari_egsis.workflows.exports.filters import titled
from napari_egsis.workflows.exports.masks import box_of
from napari_egsis.workflows.exports.measurement import PLACES, Measurement
from napari_egsis.workflows.exports.selection import TableOptions

_Measured = tuple[pd.DataFrame, pd.DataFrame, list[str]]
"""A table as it is saved and as it is shown, and its caveats."""


class ObjectsController(Controller):
    def __init__(self, viewer: ViewerModel, scheduler: Scheduler) -> None:
        self.session = session_of(viewer, scheduler)
        self.workspace = self.session.workspace
        super().__init__(self.workspace.viewer, scheduler)
        self._marks = RowMarks(self.viewer, self._new_runner())
        self._due = self._debounced(self._follow)
        self.choices = Choices(self.workspace, self.session.analyser, self._due.trigger)
        self.measurement: Measurement | None = None
        self.table, self.listing = pd.DataFrame(), ShownTable()
        """The measurement's table, as it is saved and as it is shown."""
        self.selected: int | None = None
        """The row of the selected object."""
        self.unit: str | None = None
        """A value of `table_unit`, or None for the image's own unit."""
        self._asked: tuple[Measurement, str | None] | None = None
        self._caveats: list[str] = []
        self._layer: Any = None
        self._in_sight, self._halted = True, False
        self.runner.failed.connect(self._forget)
        self._marks.runner.failed.connect(self.problems.refuse)
        self.session.exporting.table = self
        self.session.applying.changed.connect(self._tell_news)
        self.session.selection.changed.connect(self._take_selected)
        self.workspace.changed.connect(self._due.trigger)
        self.workspace.objects_changed.connect(self._worked_on)
        self.workspace.replaced.connect(self._begin_anew)
        self.viewer.mouse_drag_callbacks.append(self._pressed)
        self._follow()

    @property
    def busy(self) -> bool:
        return super().busy or self.session.applying.writer.busy

    def choose_unit(self, unit: str | None) -> None:
        self.unit = unit
        self._follow()

    def choose(self, name: str, value: Any) -> None:
        """Set one of the `Choices` by its name."""
        self.choices.pick(name, value)
        self._asked = None
        self._follow()

    def set_in_sight(self, in_sight: bool) -> None:
        """A hidden dock measures only for its filters. A visible one keeps clicks from painting."""
        if self._halted:
            return
        self._in_sight, active = in_sight, self.viewer.layers.selection.active
        if not in_sight:
            self._mark(None)
        elif active is not None and active.mode != "pan_zoom":
            active.mode = "pan_zoom"
        self._take_selected()
        self._due.trigger()

    def sort(self, title: str) -> None:
        """Sort by a column: ascending at first, and descending when it is chosen again."""
        again = self.listing.sorted_by == title and not self.listing.descending
        self.listing = replace(self.listing, sorted_by=title, descending=again)
        self.changed.emit()

    def set_filter(self, title: str, condition: Filter) -> None:
        filters = {**self.listing.filters, title: condition}
        self._filter({name: one for name, one in filters.items() if one})

    def clear_filters(self) -> None:
        self._filter({})

    @property
    def set_options(self) -> SetOptions | None:
        """The options of the set that is measured. A Labels layer from elsewhere has none."""
        own = self.workspace.present and not self.choices.labels
        return (
            self.workspace.project.definitions.of(self.workspace.choices.set_name) if own else None
        )

    def make_class(self, title: str, name: str) -> None:
        """Turn a column's filter into a threshold for the class `name`, which may be new."""
        filters = dict(self.listing.filters)
        if not isinstance(limits := filters.pop(title, None), Range):
            raise InputError("First drag or type the limits of the class, in a column of numbers.")
        if title in ("probability", "parent", "id"):
            raise InputError(f"A class cannot depend on '{title}'. Choose a measurement.")
        if self.set_options and name not in self.classes:
            self.workspace.edit(definitions.add_class, name)
        label = next((one.id for one in self.workspace.project.classes if one.name == name), 0)
        self._edit(
            partial(edits.set_threshold, filters=tuple(filters.items())), label, title, limits
        )

    def add_ratio(self, ratio: Ratio) -> None:
        options = self.set_options or SetOptions()
        if ratio.name in self.table and all(one.name != ratio.name for one in options.ratios):
            raise InputError(f"The table has a column '{ratio.name}' already. Choose another name.")
        self._edit(edits.set_ratio, ratio)

    def removable(self) -> dict[str, Callable[[], None]]:
        """Each threshold and ratio in words, with the function that removes it."""
        options = self.set_options or SetOptions()
        names = self.workspace.project.snapshot().class_names(
            x.class_id for x in options.thresholds
        )
        return {
            f"{names[x.class_id]}: {x.column} {x.limits}": partial(
                self._edit, edits.set_threshold, x.class_id, x.column, Range()
            )
            for x in options.thresholds
        } | {
            f"{x.name} = {x.numerator} / {x.denominator}": partial(
                self._edit, edits.remove_ratio, x.name
            )
            for x in options.ratios
        }

    def select(self, row: int | None) -> None:
        """Select a row. In a time-lapse, the lineage tree shows it too."""
        self._mark(row)
        if (work := self._tracked()) and row is None:
            self.session.selection.select(None)
        elif work:
            number, frame = (int(self.table[name].iloc[row]) for name in ("id", "frame"))
            self.session.selection.select(Selected(work, number, frame))

    def go_to(self, row: int) -> None:
        if self.measurement and self._layer in self.viewer.layers:
            measurement = self.measurement
            staying = measurement.axis("C") if "C" in measurement.geometry.names else None
            if self.table["pixels"].iloc[row]:  # A region may be absent from a frame.
                box = box_of(measurement, self.table.iloc[[row]], level_shapes(self._layer)[0])
                canvas.go_to(self.viewer, self._layer, box, staying)
            self.select(row)

    @property
    def classes(self) -> dict[str, int]:
        """The classes that a row can be given, by name. Regions and other layers have none."""
        own = self.measurement
        editable = own and own.annotation and not own.regions
        return {name: n + BACKGROUND for name, n in own.categories} if own and editable else {}

    def set_class(self, row: int, class_id: int) -> None:
        """Give a row's object a class, as one step for Undo. An outline is kept with that step."""
        shown, number = self.measurement, int(self.table["id"].iloc[row])
        self.workspace.sync(everything=True)
        present = self.workspace.present
        if not (present and shown and shown.annotation and shown.annotation.id == present.id):
            raise InputError("The table is not of this image yet. Wait for it, and choose again.")
        own = present if number in present.objects.labels.ids else as_kept(present)
        teaches = self.workspace.project.definitions.of(own.set_name).classifies
        if (own.objects.examples if teaches else own.objects.shown_classes).get(number) != class_id:
            self.workspace.change("the change of class", set_class(own, [number], class_id))

    def options(self, annotations: Sequence[Annotation]) -> TableOptions:
        return TableOptions(self.listing.filters, self.unit, self.choices.further(annotations))

    def layer_name(self) -> str:
        return self.choices.labels.name if self.choices.labels else ""

    def needed(self) -> Measurement:
        """The measurement of the objects as they are at this moment."""
        self.workspace.sync(everything=True)
        self.choices.follow()
        return self.choices.measurement()

    def cancel(self) -> None:
        if self.session.applying.writer.busy and not self.runner.busy:
            self.session.applying.cancel()
        else:
            self.runner.cancel()
            self._forget(
                "Measuring was cancelled. The table comes back when you edit these objects or "
                "choose others."
            )

    def close(self) -> None:
        self.halt()
        self._marks.clear()

    def halt(self) -> None:
        super().halt()
        self._halted = True
        self.choices.close()
        self.session.applying.changed.disconnect(self._tell_news)
        if self.session.exporting.table is self:
            self.session.exporting.table = None
        self.session.selection.changed.disconnect(self._take_selected)
        self.session.selection.set_ringed(False)
        self.workspace.changed.disconnect(self._due.trigger)
        self.workspace.objects_changed.disconnect(self._worked_on)
        self.workspace.replaced.disconnect(self._begin_anew)
        if self._pressed in self.viewer.mouse_drag_callbacks:
            self.viewer.mouse_drag_callbacks.remove(self._pressed)

    def _begin_anew(self) -> None:
        """The filters and the unit were chosen for the last project."""
        self.unit, self.listing = None, replace(self.listing, filters={})
        self._due.trigger()

    def _worked_on(self) -> None:
        """Prefer the Segment dock's objects if the user edits them while this dock is hidden."""
        if not self._in_sight:
            self.choices.prefer_own()

    def _follow(self) -> None:
        self.choices.follow()
        if (options := self.set_options) and dict(options.filters) != self.listing.filters:
            self._show_filters(dict(options.filters))
        self._due.watch(self._list_events() + self.choices.events())
        if not (self._in_sight or self.listing.filters):
            return
        try:
            measurement, layer = self.choices.measurement(), self.choices.layer
        except InputError as error:
            self.runner.cancel()
            self._asked = None
            self._forget(str(error))
            return
        if layer is not self._layer or (
            self.measurement and self.measurement.grid != measurement.grid
        ):
            self._layer, self._asked = layer, None
            self._forget("Measuring…")
        if (asked := (measurement, self.unit)) != self._asked:
            self._asked = asked
            self.runner.cancel()
            self.runner.submit(partial(_measure, *asked), partial(self._show, measurement))
        self.changed.emit()

    def _forget(self, reason: str) -> None:
        self.measurement, self.selected, self.table = None, None, pd.DataFrame()
        self.listing = replace(self.listing, table=self.table)
        self._draw_veil()
        self._mark(None)
        self.say(reason)

    def _show(self, measurement: Measurement, measured: _Measured) -> None:
        """Show a new table, and keep the selected object if it is still there."""
        keys = self.table.filter(["id", *PLACES])
        chosen = None if self.selected is None else keys.iloc[self.selected].to_dict()
        self.measurement, (self.table, shown, self._caveats) = measurement, measured
        ratios = [one.name for one in (self.set_options or SetOptions()).ratios]
        added = [x for x in shown if x in (*ratios, "probability") or x.endswith("_count")]
        first = [x for x in shown if x in ("id", *PLACES, "class")] + added
        self.listing = replace(self.listing, table=shown[list(dict.fromkeys([*first, *shown]))])
        self._draw_veil()
        self._mark(chosen and self._row(chosen))
        self._take_selected()
        self._tell()

    def _filter(self, filters: dict[str, Filter]) -> None:
        if self.set_options:
            self._edit(edits.set_filters, filters)
        self._show_filters(filters)

    def _edit(self, change: Callable[..., None], *arguments: Any) -> None:
        if not self.set_options:
            raise InputError(
                "This works on the Segment dock's objects. Import this layer under Review."
            )
        self.workspace.edit(change, self.workspace.choices.set_name, *arguments)

    def _show_filters(self, filters: dict[str, Filter]) -> None:
        self.listing = replace(self.listing, filters=filters)
        self._draw_veil()
        self.changed.emit()
        if self.measurement:
            self._tell()

    def _tell(self) -> None:
        assert self.measurement
        said = summary(self.measurement, self.listing, self._caveats, self.unit, self.layer_name())
        self.say(" ".join([said, *(f"{text}." for text in self.removable())]))

    def _tell_news(self) -> None:
        if news := self.session.applying.news:
            self.say(news)
        elif self.measurement:
            self._tell()

    def _tracked(self) -> str:
        """The id of the measured annotation, if the rows are the detections of its tracks."""
        own = self.measurement
        timed = own and own.annotation and not own.regions and "frame" in self.table
        return own.annotation.id if timed and own and own.annotation else ""

    def _take_selected(self) -> None:
        if self._in_sight and (work := self._tracked()):
            own = self.session.selection.on(work)
            row = self._row({"id": own.id, "frame": own.frame}) if own else None
            if row != self.selected:
                self._mark(row)

    def _mark(self, row: int | None) -> None:
        self.selected, rows = row, self.table.iloc[[] if row is None else [row]]
        ringed = self._marks.ring(self.measurement, self._layer, rows)
        self.session.selection.set_ringed(ringed and bool(self._tracked()))
        self.changed.emit()

    def _row(self, values: dict[str, int]) -> int | None:
        same = [
            self.table[name].to_numpy() == n for name, n in values.items() if name in self.table
        ]
        return next(iter(np.flatnonzero(np.all(same, axis=0)).tolist()), None)

    def _pressed(self, _viewer: Any, event: Any) -> Iterator[None]:
        if not (yield from canvas.is_click(event)):
            return
        if self._in_sight and self.measurement and self._layer in self.viewer.layers:
            labels = labels_of(self.measurement, self._layer)
            number, index = canvas.clicked(self.viewer, self._layer, labels, event)
            classes = role(self._layer) == "result" and not self.measurement.regions
            if not (classes and self.viewer.dims.ndisplay == 3):  # In 3D the layer gives the id.
                self._select_at(self.measurement, number, index)

    def _select_at(self, measurement: Measurement, number: int, index: dict[int, int]) -> None:
        at = {
            column: index[measurement.axis(name)] + measurement.start(name)
            for column, name in PLACES.items()
            if column in self.table and measurement.axis(name) in index
        }
        self.select(self._row({"id": number, **at}))
        if self.selected is None or self.listing.passed[self.selected]:
            self._tell()
        else:
            self.say(f"Object {number} is not in the table, because the filters leave it out.")

    def _draw_veil(self) -> None:
        self._marks.veil(self.measurement, self._layer, self.table[~self.listing.passed])


def _measure(measurement: Measurement, unit: str | None, progress: Progress) -> _Measured:
    ensure_table_compiled(progress)
    table = measurement.measure(partial(progress, "Measuring", 0.0), unit)
    return table, titled(table), [warning(measurement.caveats()), *measurement.analysis_notes()]
