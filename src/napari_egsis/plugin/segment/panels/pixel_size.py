"""The pixel size of the image, typed or measured on a scale bar."""

from typing import Any

from magicgui.widgets import Container, Label, LineEdit

from napari_egsis.io.source.units import LENGTHS, SYMBOLS, TIMES
from napari_egsis.plugin.segment.controller import SegmentController
from napari_egsis.plugin.segment.scale_bar import ScaleBar
from napari_egsis.plugin.widgets.buttons import CHOSEN
from napari_egsis.plugin.widgets.parts import (
    Choice,
    button,
    check_box,
    row,
    set_quietly,
    show_if,
    text_label,
)
from napari_egsis.plugin.workspace.pixel_size import (
    SizeForm,
    enter_size,
    in_folder,
    is_shared,
    share_size,
)

_LENGTHS, _TIMES = ({SYMBOLS[unit]: unit for unit in units} for units in (LENGTHS, TIMES))
_NARROW = (
    "QComboBox { min-width: 39px; max-width: 39px; padding: 3px 0 3px 3px } "
    "QComboBox::drop-down { width: 14px }"
)


class PixelSizePanel(Container[Any]):
    def __init__(self, controller: SegmentController) -> None:
        self._workspace, act = controller.workspace, controller.action
        self.bar, self._submit = ScaleBar(self._workspace), act(self._set)
        self.title = Label(value="Pixel size")
        self.size = self._field(
            "The width of one pixel. For pixels that are not square, type height x width. To go "
            "back to the size in the file, empty this field and press 'Set'."
        )
        self.unit = Choice("unit", "The unit of the lengths that are typed here.", self._edited)
        self.set = button("Set", "Use what you typed. Enter does the same.", self._submit)
        self.scale_bar = button(
            "Scale bar",
            "Draw a line along a scale bar in the image, and type its length.",
            act(lambda: self.bar.end() if self.bar.layer else self.bar.begin()),
        )
        self.slice_distance = self._field("The distance between slices, in the unit above.")
        self.frame_interval = self._field("The time from one frame to the next.")
        self.time_unit = Choice("time unit", "The unit of the frame interval.", self._edited)
        self.shared = check_box(
            "All images",
            "Use this size for all images of the folder, also for those that you have not opened. "
            "Without the tick, each image has its own size again.",
            act(self._share),
        )
        self.hint = text_label()
        self.hint.value = "Drag along the bar."
        for unit in (self.unit, self.time_unit):
            unit.native.setStyleSheet(_NARROW)
        self._slices = row(Label(value="Slice"), self.slice_distance)
        self._frames = row(Label(value="Frame"), self.frame_interval, self.time_unit)
        self._more = row(self.hint, self._slices, self._frames, self.shared)
        first = row(self.title, self.size, self.unit, self.set, self.scale_bar)
        super().__init__(widgets=[first, self._more], labels=False)
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(4)
        self._seen: Any = None
        self._shown = SizeForm()
        self.refresh()

    def refresh(self) -> None:
        workspace, measuring = self._workspace, self.bar.layer is not None
        axes, folder = workspace.axes, workspace.project.folder
        image = axes and workspace.images.known(axes.layer)
        show_if(self, bool(image or axes))
        now = axes, image and (image.options, image.notes), id(folder), measuring
        if not axes or now == self._seen:
            return
        before, self._seen = self._seen, now
        form = SizeForm.of(axes)
        form = SizeForm(unit=form.unit) if measuring else form
        # What the user is typing stays, unless it was meant for another image or another size.
        if not before or (before[0].layer, before[3], self._shown) != (axes.layer, measuring, form):
            self._fill(form)
        if not before or before[2] != id(folder) or before[0].layer is not axes.layer:
            set_quietly(self.shared, is_shared(workspace))
        self.title.value = "Bar length" if measuring else "Pixel size"
        self.scale_bar.text = "Cancel" if measuring else "Scale bar"
        parts = {
            self.hint: measuring,
            self._slices: form.slice_distance is not None,
            self._frames: form.frame_interval is not None,
            self.shared: in_folder(workspace),
        }
        self.shared.text = "All" if parts[self._slices] and parts[self._frames] else "All images"
        for widget, shown in parts.items():
            show_if(widget, shown)
        show_if(self._more, any(parts.values()))

    def put_away(self) -> None:
        """Remove the panel's layer from a viewer that stays open."""
        self.bar.end()

    def _field(self, tooltip: str) -> LineEdit:
        field = LineEdit(tooltip=tooltip)
        field.native.setPlaceholderText("?")
        field.min_width = 26
        field.native.textEdited.connect(self._edited)
        field.native.returnPressed.connect(self._submit)
        return field

    def _fill(self, form: SizeForm) -> None:
        self._shown = form
        for name in ("size", "slice_distance", "frame_interval"):
            getattr(self, name).value = getattr(form, name) or ""
            getattr(self, name).native.setCursorPosition(0)
        self.unit.offer(_LENGTHS, form.unit)
        self.time_unit.offer(_TIMES, form.time_unit)
        self._edited()

    def _typed(self) -> SizeForm:
        return SizeForm(
            self.size.value,
            _LENGTHS[self.unit.value],
            None if self._shown.slice_distance is None else self.slice_distance.value,
            None if self._shown.frame_interval is None else self.frame_interval.value,
            _TIMES[self.time_unit.value],
        )

    def _edited(self, *_: Any) -> None:
        """'Set' stands out for as long as the fields show something that is not in use."""
        style = CHOSEN * (waiting := self._typed() != self._shown)
        if self._shown.size and not waiting:  # A tick that waited for 'Set' has had no effect.
            set_quietly(self.shared, is_shared(self._workspace))
        if style != self.set.native.styleSheet():
            self.set.native.setStyleSheet(style)

    def _set(self) -> None:
        form, shared = self._typed(), self.shared.value and in_folder(self._workspace)
        if self.bar.layer:
            self.bar.use(form.size, form.unit, shared=shared)
        else:
            enter_size(self._workspace, form, shared=shared)
        self._seen = None

    def _share(self, wanted: bool) -> None:
        """A tick that comes before the size is set waits for that."""
        waits = self.bar.layer or self._typed() != self._shown
        if is_shared(self._workspace) or (wanted and not waits):
            share_size(self._workspace, wanted)
