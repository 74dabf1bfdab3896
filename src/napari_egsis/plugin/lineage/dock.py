"""The Lineage dock, which lies wide and low under the canvas."""

from typing import get_args

import napari
from magicgui.widgets import Label

from napari_egsis.plugin.lineage.controller import LineageController
from napari_egsis.plugin.lineage.view import TreeView
from napari_egsis.plugin.widgets.dock import Dock
from napari_egsis.plugin.widgets.parts import Choice, check_box, group, row, set_quietly
from napari_egsis.plugin.widgets.tracks import export_tracks_button
from napari_egsis.plugin.widgets.window import follow_sight
from napari_egsis.plugin.workspace.coloring import ColorBy

_CONTROLS_WIDTH = 116


class LineageDock(Dock):
    below = True

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        controller = self.controller = LineageController(napari_viewer, self.scheduler)
        session = controller.session
        self.view = TreeView(controller.describe)
        self.view.picked.connect(controller.go_to)
        self.export = export_tracks_button(session)
        self.color_by = Choice(
            "color by",
            "Choose what has one color in the objects' layer, the Tracks layer and the tree.",
            session.coloring.choose,
        )
        self.layer = check_box(
            "Tracks layer", "Draw the path of each cell on the image.", session.tracks.want
        )
        controls = group(self.export, Label(value="Color by"), self.color_by, self.layer)
        controls.native.layout().addStretch(1)
        controls.native.setFixedWidth(_CONTROLS_WIDTH)
        top = row(controls)
        top.native.layout().insertWidget(0, self.view, 1)
        self.build(controller, top, stretch=False, foot=[self.status])
        self._body.native.layout().setStretchFactor(top.native, 1)
        self.show_progress_of(session.applying.writer)
        self.guard_work(session)
        self.scheduler.post(lambda: follow_sight(self.native, controller.set_in_sight))

    def refresh(self) -> None:
        own, session = self.controller, self.controller.session
        self.view.show_tree(own.tree, own.colors, own.selected, own.frame)
        self.color_by.offer({by: by for by in get_args(ColorBy)}, session.coloring.by)
        set_quietly(self.layer, session.tracks.wanted)
        self.layer.enabled, self.export.enabled = session.tracks.fits, own.tree is not None
