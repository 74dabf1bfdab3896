"""The Segment dock's choice of an object set, and of the job that makes it."""

from functools import partial
from typing import Any

from magicgui.widgets import Container, Label, RadioButton
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QSizePolicy

from napari_egsis.plugin.segment.controller import SegmentController
from napari_egsis.plugin.widgets import dialogs
from napari_egsis.plugin.widgets.buttons import Entries, menu_button
from napari_egsis.plugin.widgets.parts import row, set_text, show_if
from napari_egsis.project.edits.definitions import remove_set, rename_set
from napari_egsis.project.edits.training import TRAINED
from napari_egsis.project.job import JOBS
from napari_egsis.project.options import ANY_CLASS, SetOptions
from napari_egsis.workflows.steps.tiled import TiledStep

_RING = 3.0
"""The width in pixels that rings start with."""


class JobPanel(Container[Any]):
    def __init__(self, controller: SegmentController) -> None:
        self._controller, self._workspace = controller, controller.workspace
        question = Label(value="<b>Method</b>")
        self.sets = menu_button(
            "", "An image can have several sets of objects, such as nuclei and foci.", self._entries
        )
        self.sets.max_width, self.sets.max_height = 130, 20
        self.sets.native.setStyleSheet("padding: 0 14px 0 4px")
        steps = sorted(
            JOBS.values(),
            key=lambda step: (not step.seeded, step.shared, issubclass(step, TiledStep)),
        )
        self.buttons = {one.key: RadioButton(text=one.title, tooltip=one.tooltip) for one in steps}
        super().__init__(widgets=[row(question, self.sets), *self.buttons.values()], labels=False)
        question.native.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.margins = (0, 0, 0, 2)
        self.native.layout().setSpacing(2)
        choose = controller.action(controller.tools.choose_job)
        for job, radio in self.buttons.items():
            radio.native.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            radio.native.clicked.connect(lambda _=False, job=job: choose(job))

    def refresh(self) -> None:
        choices = self._workspace.choices
        self.buttons[choices.job].native.setChecked(True)
        model = choices.classifier or choices.searching.classifier
        show_if(self.buttons["saved classifier"], bool(model and not model.trained))
        show_if(self.buttons[TRAINED], bool(model and model.trained))
        parent = self._workspace.project.definitions.of(choices.set_name).parent
        for key, step in JOBS.items():  # The menu of sets offers these too.
            if issubclass(step, TiledStep):
                fits = (
                    choices.step.keeps_ids == step.keeps_ids or "training" in choices.step.controls
                )
                show_if(self.buttons[key], key == choices.job or bool(parent and fits))
        set_text(self.sets, f"Set: {choices.set_name}")

    def _entries(self) -> Entries:
        workspace, name = self._workspace, self._workspace.choices.set_name
        sets = workspace.project.definitions.sets
        entries = {one: partial(workspace.choose_set, one) if one != name else None for one in sets}
        parent = workspace.project.definitions.of(name).parent
        derived = {
            "Grow cells around these…": ("cells", "grow", SetOptions(name)),
            "Grow rings around these…": (
                "rings",
                "grow",
                SetOptions(name, without=name, distance=_RING),
            ),
            "Find spots inside these…": ("spots", "spots", SetOptions(name, ANY_CLASS)),
        }
        if parent:
            derived[f"Cut '{parent}' out of these…"] = (
                "cytoplasm",
                "subtract",
                SetOptions(name, without=parent),
            )
        for title, (usual, job, options) in derived.items():
            add = partial(self._controller.add_set, job=job, options=options)
            entries[title] = (
                partial(self._name, "New set", usual, add) if workspace.present else None
            )
        spots = partial(self._controller.add_set, job="spots")
        entries |= {
            "New set of spots…": partial(self._name, "New set", "spots", spots),
            "New set…": partial(self._name, "New set", "", self._controller.add_set),
            "Rename this set…": partial(
                self._name, "Rename", name, partial(workspace.edit, rename_set, name)
            ),
            "Remove this set": partial(workspace.edit, remove_set, name) if sets[1:] else None,
        }
        return {title: call and self._controller.action(call) for title, call in entries.items()}

    def _name(self, title: str, usual: str, take: Any) -> None:
        name = dialogs.ask_for_text(title, "The name of the object set:", usual)
        if name and name != self._workspace.choices.set_name:
            take(name)
