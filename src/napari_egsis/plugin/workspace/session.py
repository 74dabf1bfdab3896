"""One workspace per viewer, with what keeps it saved and fed."""

from dataclasses import dataclass

from napari.components import ViewerModel

from napari_egsis.plugin.jobs.runner import Scheduler
from napari_egsis.plugin.layers.internals import without_proxy
from napari_egsis.plugin.workspace.applying import Applying
from napari_egsis.plugin.workspace.arrivals import Arrivals
from napari_egsis.plugin.workspace.exporting import Exporting
from napari_egsis.plugin.workspace.storage import Storage
from napari_egsis.plugin.workspace.workspace import Workspace

_KEY = "egsis_session"


@dataclass(frozen=True)
class Session:
    workspace: Workspace
    storage: Storage
    arrivals: Arrivals
    applying: Applying
    exporting: Exporting

    @property
    def busy(self) -> bool:
        return self.workspace.busy or self.storage.saver.busy or self.applying.writer.busy


def session_of(viewer: ViewerModel, scheduler: Scheduler) -> Session:
    """It hangs on the viewer's layer list, so that it lives exactly as long as the viewer."""
    viewer = without_proxy(viewer)
    if _KEY not in vars(viewer.layers):
        workspace = Workspace(viewer, own := scheduler.lasting())
        storage = Storage(workspace, own)
        arrivals, applying = Arrivals(workspace, storage.use), Applying(workspace, own)
        exporting = Exporting(workspace, applying)
        vars(viewer.layers)[_KEY] = Session(workspace, storage, arrivals, applying, exporting)
        workspace.sync()
    return vars(viewer.layers)[_KEY]
