"""The bottom of the Segment dock, which every step shows: classes, the view, undo and saving."""

from functools import partial
from html import escape
from typing import Any

from magicgui.widgets import Container
from qtpy.QtWidgets import QSizePolicy

from napari_egsis.errors import InputError
from napari_egsis.io.work import SUFFIX
from napari_egsis.plugin.segment.controller import SegmentController
from napari_egsis.plugin.segment.panels.class_list import ClassList
from napari_egsis.plugin.segment.shortcuts import REDO, UNDO, shortcut_text
from napari_egsis.plugin.widgets import dialogs
from napari_egsis.plugin.widgets.buttons import Entries, menu_button, toggle
from napari_egsis.plugin.widgets.parts import (
    button,
    even_row,
    set_quietly,
    text_label,
)
from napari_egsis.project.document import Document
from napari_egsis.project.marks import class_counts
from napari_egsis.project.storage.recovery import offers


class Foot(Container[Any]):
    def __init__(self, controller: SegmentController) -> None:
        self._controller, self._workspace = controller, controller.workspace
        self._storage, act = controller.storage, controller.action
        tools, display = controller.tools, controller.display
        self.classes = ClassList(
            act(tools.choose_class),
            act(tools.edit_class),
            act(tools.add_class),
            act(tools.remove_class),
        )
        self.outline = toggle(
            "Outlines (O)", "Show only the outlines of the result.", act(display.toggle_outline)
        )
        self.hide_result = toggle("Hide (H)", "Hide the result.", act(display.toggle_hidden))
        self.by_class = toggle(
            "Color by class",
            "Give each object the color of its class. When this is off, each id has its own color.",
            act(display.toggle_colors),
        )
        self.undo = button("Undo", "", act(controller.undo))
        self.redo = button("Redo", "", act(controller.redo))
        self.save = button(
            "Save", "Save the project, with the work on all images.", act(self._save)
        )
        self.menu = menu_button("Project", "Save under another name, or start anew.", self._entries)
        self.state = text_label()
        # Or Qt would keep room for the lines that it takes at a guessed width.
        self.state.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        widgets = [
            self.classes,
            even_row(self.outline, self.hide_result, self.by_class),
            even_row(self.undo, self.redo, self.save, self.menu),
            self.state,
        ]
        super().__init__(widgets=widgets, labels=False)
        self.margins = (0, 0, 0, 2)
        self.native.layout().setSpacing(4)

    def refresh(self) -> None:
        project, tools, display = (
            self._workspace.project,
            self._controller.tools,
            self._controller.display,
        )
        self.classes.show_classes(tools.classes, tools.label, class_counts(self._workspace.choices))
        self.outline.native.setChecked(display.outline)
        self.hide_result.native.setChecked(display.hidden)
        self.by_class.native.setChecked(display.by_class)
        for widget, step, keys in (
            (self.undo, project.undoable, shortcut_text(UNDO)),
            (self.redo, project.redoable, shortcut_text(REDO)),
        ):
            widget.enabled = step is not None
            widget.tooltip = f"<p>{widget.text} {escape(step or '')} ({keys})</p>"
        set_quietly(self.state, self._state())

    def _state(self) -> str:
        project = self._workspace.project
        name = project.home.path.name if project.home else "Untitled project"
        if self._storage.saver.busy:
            return f"Saving… {name}"
        if project.unsaved:
            return f"● Unsaved changes: {name}"
        return f"Saved: {name}{self._storage.note}" if project.home else name

    def _entries(self) -> Entries:
        workspace = self._workspace
        include = workspace.project.controls.include_images
        storing = "Store only the images' paths" if include else "Store the images in it too"
        entries: Entries = {
            "Save as…": self._save_as,
            storing: partial(self._include, not include),
            "Remove this image": self._controller.remove_image if workspace.present else None,
            "Recover unsaved work": self._storage.look_for_offers if offers() else None,
            "New project": lambda: self._storage.use(Document()),
        }
        return {name: call and self._controller.action(call) for name, call in entries.items()}

    def _save(self) -> None:
        if self._workspace.project.home:
            self._storage.save()
        else:
            self._save_as()

    def _save_as(self) -> None:
        project = self._workspace.project
        if not project.annotations:
            raise InputError("There is nothing to save yet. Open an image, and paint on it.")
        name = project.home.path.stem if project.home else project.annotations[0].image.name
        if path := dialogs.ask_to_save("Save project", name, SUFFIX):
            self._storage.save(path)

    def _include(self, include: bool) -> None:
        self._controller.set_controls(include_images=include)
        self._workspace.project.touch()
