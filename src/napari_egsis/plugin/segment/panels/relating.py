"""A set's parent, and the options of the methods that grow objects or find spots."""

from typing import Any

from magicgui.widgets import Container, FloatSpinBox, Label, Slider
from qtpy.QtCore import Qt

from napari_egsis.plugin.segment.controller import SegmentController
from napari_egsis.plugin.widgets.parts import NONE, Choice, row, set_quietly, show_if
from napari_egsis.project.edits.options import MAX_DISTANCE
from napari_egsis.project.options import ANY_CLASS
from napari_egsis.workflows.exports.contents import has_regions, region_names

_STEPS, _LABEL_WIDTH = 10, 105


class RelatingPanel(Container[Any]):
    def __init__(self, controller: SegmentController) -> None:
        self._workspace = controller.workspace

        def setter(name: str, convert: Any = lambda value: value) -> Any:
            return controller.action(lambda value: controller.set_options(**{name: convert(value)}))

        self.belongs_to = Choice(
            "parent",
            "Each object gets its parent from this set, and each parent its children's count and "
            "means.",
            setter("parent"),
        )
        self.inside = Choice(
            "inside", "Objects that lie mostly outside this are dropped.", setter("inside")
        )
        self.without = Choice(
            "without", "Cut this set out, which leaves rings or the cytoplasm.", setter("without")
        )
        self.distance = FloatSpinBox(
            max=MAX_DISTANCE, step=1, tooltip="With 0, cells follow the image and your strokes."
        )
        self.distance.native.setDecimals(1)
        self.distance.native.setKeyboardTracking(False)
        self.distance.native.setSpecialValueText("along the image")
        self.distance.changed.connect(setter("distance"))
        self.sensitivity = Slider(
            min=-_STEPS,
            max=_STEPS,
            readout=False,
            tracking=False,
            tooltip="Move it right to find fainter spots, and left to keep only clear ones.",
        )
        self.sensitivity.native.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.sensitivity.changed.connect(setter("sensitivity", lambda step: step / _STEPS))
        fields = {
            "parent": ("Belongs to", self.belongs_to),
            "inside": ("Look", self.inside),
            "distance": ("Grow by pixels", self.distance),
            "without": ("Leave out", self.without),
            "sensitivity": ("Sensitivity", self.sensitivity),
        }
        self._rows = {name: row(Label(value=text), field) for name, (text, field) in fields.items()}
        for one in self._rows.values():
            one[0].native.setFixedWidth(_LABEL_WIDTH)
            one.native.layout().setStretch(1, 1)
        super().__init__(widgets=list(self._rows.values()), labels=False)
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(2)

    def refresh(self) -> None:
        own, definitions = self._workspace.choices, self._workspace.project.definitions
        options = definitions.of(own.set_name)
        others = {NONE: ""} | {name: name for name in definitions.sets if name != own.set_name}
        seeks = (
            options.parent and own.uses_classifier and own.wants_objects and not own.step.keeps_ids
        )
        shown = {*own.step.controls, *["parent"] * (len(others) > 1), *["inside"] * bool(seeks)}
        for name, one in self._rows.items():
            show_if(one, name in shown)
        show_if(self, not shown.isdisjoint(self._rows))
        self.belongs_to.offer(others, options.parent)
        self.without.offer(others, options.without)
        if seeks:
            self.inside.offer(self._places(options.parent, options.inside), options.inside)
        set_quietly(self.distance, options.distance)
        set_quietly(self.sensitivity, round(options.sensitivity * _STEPS))

    def _places(self, parent: str, chosen: int | None) -> dict[str, Any]:
        """Where objects can be sought: anywhere, in the parents, or in those of one class."""
        project = self._workspace.project.snapshot()
        work = project.in_set(parent)
        ids = {row.class_id for one in work for row in one.objects.rows.values()}
        ids = ids.union(*(region_names(one, project) for one in work if has_regions(one)))
        ids = (ids if len(ids) > 1 else set()) | ({chosen} if chosen else set())
        names = project.class_names(ids)
        places = {"everywhere": None, f"only inside '{parent}'": ANY_CLASS}
        return places | {f"only in the class '{names[label]}'": label for label in sorted(ids)}
