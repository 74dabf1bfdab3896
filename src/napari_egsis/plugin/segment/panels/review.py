"""The step Review: correct single objects, or import objects from another program."""

from functools import partial
from typing import Any

from magicgui.widgets import Container, Label

from napari_egsis.plugin.segment import advice
from napari_egsis.plugin.segment.controller import SegmentController
from napari_egsis.plugin.segment.hints import HINTS
from napari_egsis.plugin.segment.keys import CORRECTION_KEYS, SUSPECT_KEY
from napari_egsis.plugin.segment.panels.tracking import TrackingPanel
from napari_egsis.plugin.segment.panels.training import TrainingPanel
from napari_egsis.plugin.segment.proofreading import has_objects_to_review
from napari_egsis.plugin.widgets import dialogs
from napari_egsis.plugin.widgets.buttons import Entries, menu_button, toggle
from napari_egsis.plugin.widgets.parts import (
    button,
    check_box,
    even_row,
    group,
    row,
    set_quietly,
    show_if,
    text_label,
)
from napari_egsis.plugin.widgets.window import GALLERY, open_dock
from napari_egsis.plugin.workspace.importing_objects import OUTLINE_ENDINGS, object_layers

_NOTHING = (
    "There are no objects to review yet. Under Segment, keep an outline or find objects. You can "
    "also draw or import them."
)
_OUTLINES = f"COCO, GeoJSON, labelme and ImageJ ROIs ({' '.join(f'*{e}' for e in OUTLINE_ENDINGS)})"


class ReviewStep(Container[Any]):
    def __init__(self, controller: SegmentController) -> None:
        self._controller, self._workspace = controller, controller.workspace
        act, proofreading = controller.action, controller.proofreading
        self.total, self._nothing = Label(), text_label()
        self._nothing.value = _NOTHING
        self.tools = {
            tool: toggle(
                f"{tool.capitalize()}\n{key}",
                f"{HINTS[tool]} Hold Space to move the view.",
                partial(act(proofreading.use), tool),
            )
            for tool, key in CORRECTION_KEYS.items()
        }
        self.next_uncertain = button(
            f"Next uncertain object ({SUSPECT_KEY})",
            "Go to the object that is most likely to be wrong.",
            act(proofreading.next_suspect),
        )
        self.tracking = TrackingPanel(controller)
        self.bring = menu_button(
            "Import", "Import annotations or labels from another program.", self._entries
        )
        buttons = list(self.tools.values())
        self._tools = group(even_row(*buttons[:5]), even_row(*buttons[5:]), self.next_uncertain)
        self.training = TrainingPanel(controller)
        self.phenotypes = check_box(
            "Classify the others",
            "Give a few objects their classes with 'Set class'. All other objects, on every image, "
            "then get the class that they look most like.",
            act(lambda wanted: controller.set_options(phenotypes=wanted)),
        )
        self.gallery = button(
            "Gallery",
            "See the objects by class, the least certain first.",
            partial(open_dock, controller.viewer, GALLERY),
        )
        self._remark = text_label()
        self._classes = group(row(self.phenotypes, self.gallery), self._remark)
        widgets = [
            self.total,
            self._nothing,
            self._tools,
            self.tracking,
            self._classes,
            self.training,
            self.bring,
        ]
        super().__init__(widgets=widgets, labels=False)
        self.margins = (0, 0, 0, 0)
        self.native.layout().addStretch(1)

    def refresh(self) -> None:
        choices, present = self._workspace.choices, self._workspace.present
        self.next_uncertain.enabled = ready = bool(present and has_objects_to_review(present))
        show_if(self._nothing, not ready)
        show_if(self.total, ready)
        self.tracking.refresh()
        for tool, one in self.tools.items():
            one.enabled = ready or bool(present and tool == "draw")
            one.native.setChecked(tool == self._controller.proofreading.tool)
        self.training.refresh()
        remark = self._controller.session.classifying.remark
        set_quietly(
            self.phenotypes, self._workspace.project.definitions.of(choices.set_name).phenotypes
        )
        set_quietly(self._remark, remark)
        show_if(self._remark, bool(remark))
        show_if(self._classes, ready)
        total, self.total.tooltip = advice.total(choices)
        set_quietly(self.total, total)

    def _entries(self) -> Entries:
        act, proofreading = self._controller.action, self._controller.proofreading
        take = act(proofreading.import_from)

        def outlines() -> None:
            if paths := dialogs.ask_to_open_several("Import annotations", _OUTLINES):
                self._controller.import_outlines(paths)

        def labels() -> None:
            if path := dialogs.ask_to_open("Import a label image", dialogs.ANY_FILE):
                take(path)

        def tracks() -> None:
            if path := dialogs.ask_for_folder("Import tracks"):
                take(path)

        layers = {f"The layer '{x.name}'": partial(take, x) for x in object_layers(self._workspace)}
        return {
            "COCO, GeoJSON or ImageJ ROIs…": act(outlines),
            "A label image, such as Cellpose's…": labels,
            "Tracks: a Cell Tracking Challenge or GEFF folder…": tracks,
            **layers,
        }
