"""The part of the step Review that only a time-lapse has: tools for links and divisions."""

from functools import partial
from typing import Any

from magicgui.widgets import Container

from napari_egsis.plugin.segment.controller import SegmentController
from napari_egsis.plugin.segment.hints import HINTS
from napari_egsis.plugin.segment.keys import LINEAGE_KEYS, UNCERTAIN_LINK_KEY
from napari_egsis.plugin.widgets.buttons import toggle
from napari_egsis.plugin.widgets.parts import button, even_row, show_if
from napari_egsis.plugin.widgets.window import LINEAGE, open_dock
from napari_egsis.plugin.workspace.tracks import has_tracks
from napari_egsis.project.edits.importing import LINK
from napari_egsis.project.edits.linking import can_link


class TrackingPanel(Container[Any]):
    def __init__(self, controller: SegmentController) -> None:
        self._controller = controller
        act, proofreading = controller.action, controller.proofreading
        self.tools = {
            tool: toggle(
                f"{tool.capitalize()}\n{_text(key)}",
                HINTS[tool],
                partial(act(proofreading.use), tool),
            )
            for tool, key in LINEAGE_KEYS.items()
        }
        self.next_uncertain = button(
            f"Next uncertain link ({_text(UNCERTAIN_LINK_KEY)})",
            "Go to the place where the tracks are most likely to be wrong.",
            act(proofreading.next_link),
        )
        self.link = button(
            LINK,
            "Decide all links anew, also imported ones. The corrections that you made here stay, "
            "and may set other links right too.",
            act(proofreading.link),
        )
        self.lineage = button(
            "Lineage",
            "See the family tree of the tracks, and export their table.",
            partial(open_dock, controller.viewer, LINEAGE),
        )
        tools = even_row(*self.tools.values())
        for number, one in enumerate(self.tools.values()):
            tools.native.layout().setStretch(number, 2 + max(map(len, one.text.splitlines())))
        widgets = [tools, self.next_uncertain, even_row(self.link, self.lineage)]
        super().__init__(widgets=widgets, labels=False)
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(4)

    def refresh(self) -> None:
        choices = self._controller.workspace.choices
        show_if(self, shown := has_tracks(choices))
        self.link.enabled = shown and can_link(choices)
        for tool, one in self.tools.items():
            one.native.setChecked(tool == self._controller.proofreading.tool)


def _text(key: str) -> str:
    return key.replace("Shift-", "⇧")
