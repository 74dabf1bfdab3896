"""One workspace per viewer, with what keeps it saved and fed."""

from dataclasses import dataclass

from napari.components import ViewerModel

from napari_egsis.plugin.jobs.runner import Scheduler
from napari_egsis.plugin.layers.internals import without_proxy
from napari_egsis.plugin.workspace.applying import Applying
from napari_egsis.plugin.workspace.arrivals import Arrivals
from napari_egsis.plugin.workspace.coloring import Coloring
from napari_egsis.plugin.workspace.exporting import Exporting
from napari_egsis.plugin.workspace.phenotypes import Classifying
from napari_egsis.plugin.workspace.selection import Selection
from napari_egsis.plugin.workspace.storage import Storage
from napari_egsis.plugin.workspace.tracks import ShownTracks
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.workflows.analysis.analyser import Analyser

_KEY = "egsis_session"


@dataclass(frozen=True)
class Session:
    workspace: Workspace
    storage: Storage
    arrivals: Arrivals
    applying: Applying
    exporting: Exporting
    analyser: Analyser
    classifying: Classifying
    coloring: Coloring
    tracks: ShownTracks
    selection: Selection

    @property
    def busy(self) -> bool:
        runners = (
            self.storage.saver,
            self.applying.writer,
            self.classifying.runner,
            self.tracks.runner,
        )
        return self.workspace.busy or any(runner.busy for runner in runners)


def session_of(viewer: ViewerModel, scheduler: Scheduler) -> Session:
    """It hangs on the viewer's layer list, so that it lives exactly as long as the viewer."""
    viewer = without_proxy(viewer)
    if _KEY not in vars(viewer.layers):
        workspace = Workspace(viewer, own := scheduler.lasting())
        storage = Storage(workspace, own)
        arrivals, applying = Arrivals(workspace, storage.use), Applying(workspace, own)
        exporting = Exporting(workspace, applying, analyser := Analyser())
        classifying = Classifying(workspace, analyser, own)
        tracks = ShownTracks(workspace, coloring := Coloring(workspace), own)
        parts = storage, arrivals, applying, exporting, analyser, classifying, coloring, tracks
        vars(viewer.layers)[_KEY] = Session(workspace, *parts, Selection())
        workspace.sync()
    return vars(viewer.layers)[_KEY]
