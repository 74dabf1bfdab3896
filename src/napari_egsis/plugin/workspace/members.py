"""The images that a project's classifier is for."""

from dataclasses import dataclass
from typing import Any

from napari_egsis.io.folders.inputs import Input
from napari_egsis.plugin.layers.axes import ImageAxes
from napari_egsis.plugin.layers.notes import notes, source_of
from napari_egsis.plugin.workspace.choosing import like_training_images, on_offer
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.project.annotation import Annotation


@dataclass(frozen=True)
class Member:
    name: str
    entry: Any
    """The image's entry in `on_offer`."""
    file: Input | None
    """The image's files, if it belongs to the project's folder."""
    annotation: Annotation | None

    @property
    def key(self) -> Any:
        """A key that stays the same while an image of the folder is opened and closed."""
        return self.file or self.entry

    def work(self, workspace: Workspace) -> Annotation | None:
        """Its annotation in the shared job, or None for an image that is taken from its file."""
        if self.annotation and self.annotation.searching.step.shared:
            return self.annotation.searching
        if self.file or isinstance(self.entry, str):
            return None
        axes = like_training_images(workspace, ImageAxes.usual(workspace.viewer, self.entry))
        return workspace.blank(axes, axes.whole(0))


def members(workspace: Workspace) -> list[Member]:
    """The images of the folder and of the shared job, and the image layers that have files."""
    folder, found = workspace.project.folder, []
    annotations = {a.id: a for a in workspace.project.annotations}
    for name, entry in on_offer(workspace).items():
        if isinstance(entry, Input):
            found.append(Member(name, entry, entry, None))
        elif isinstance(entry, str):
            own = annotations[entry]
            file = folder.input_of(own.image) if folder else None
            in_set = own.set_name == workspace.choices.set_name
            if file or (in_set and own.searching.step.shared):
                found.append(Member(name, entry, file, own if in_set else None))
        elif "file" in notes(entry) or source_of(entry).path:
            found.append(Member(name, entry, None, None))
    return found
