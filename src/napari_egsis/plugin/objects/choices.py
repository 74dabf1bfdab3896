"""Which objects and image the table measures. What the user has not chosen follows the viewer."""

from collections.abc import Callable, Sequence
from typing import Any

from napari.layers import Labels

from napari_egsis.errors import InputError
from napari_egsis.plugin.jobs.controller import events_of
from napari_egsis.plugin.layers.notes import role
from napari_egsis.plugin.layers.transforms import TRANSFORM
from napari_egsis.plugin.layers.views.watch import Watch
from napari_egsis.plugin.objects import label_layers
from napari_egsis.plugin.objects.channels import FurtherChannels
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.lazy_image import Channels
from napari_egsis.workflows.analysis.analyser import Analyser
from napari_egsis.workflows.exports.contents import has_content, has_regions
from napari_egsis.workflows.exports.measurement import Measurement, Stack

_NO_OBJECTS = ("seeds", "corrections", "result", "overlay", "errors")
_UNASKED = (None, "labels", "kept", "objects")
"""The roles of the layers that are measured without being chosen."""


class Choices:
    def __init__(
        self, workspace: Workspace, analyser: Analyser, noticed: Callable[[], None]
    ) -> None:
        self._analyser = analyser
        self._workspace, self._viewer, self._noticed = workspace, workspace.viewer, noticed
        self.labels: Any = None
        """The chosen Labels layer, or None for the objects of the Segment dock."""
        self.image: Any = None
        self.channels: list[Any] = []
        self.stack: Stack | None = None
        self._picked: dict[str, Any] = {}
        self._further = FurtherChannels(workspace)
        self._watch: Watch | None = None
        self._owner: Any = None
        self._edits = 0

    @property
    def layer(self) -> Any:
        """The layer that shows the objects."""
        layers, present = self._workspace.layers, self._workspace.present
        if self.labels or not (layers and present):
            return self.labels
        kept = layers.get("kept") if present.objects and not has_regions(present) else None
        return kept or layers.get("result") or layers.get("kept")

    def offered(self) -> list[Any]:
        own = self._workspace.layers and self._workspace.layers.get("kept")
        layers = (x for x in reversed(self._viewer.layers) if isinstance(x, Labels))
        return [x for x in layers if x is not own and role(x) not in _NO_OBJECTS]

    def offered_channels(self) -> list[Any]:
        present = None if self.labels else self._workspace.present
        taken = list(map(self._workspace.images.layer, present.images if present else ()))
        alike = label_layers.alike(self._viewer, self.image) if self.image else []
        return [layer for layer in alike if layer not in taken]

    def pick(self, name: str, value: Any) -> None:
        if name == "channels" and not self.labels and self._workspace.present:
            self._further.pick(self._workspace.present.image, value)
        else:
            self._picked[name] = value
        if name == "image":
            self._picked.pop("channels", None)

    def prefer_own(self) -> None:
        if self._workspace.present and self._workspace.present.objects:
            self._picked.pop("labels", None)

    def follow(self) -> None:
        present, picked, layers = self._workspace.present, self._picked, self._viewer.layers
        if picked.get("labels") not in (None, *self.offered()):
            del picked["labels"]
        usual = [] if present and has_content(present) else self._unasked()
        self._take(picked.get("labels", next(iter(usual), None)))
        if picked.get("image") not in (None, *layers):
            del picked["image"]
        if not self.labels:
            self.image = present and self._workspace.images.layer(present.image)
        elif "image" in picked:
            self.image = picked["image"]
        elif self.image not in layers:
            self.image = label_layers.image_under(self._viewer, self.labels)
        self._further.follow()
        wanted = picked.get("channels", self._usual_channels())
        self.channels = [layer for layer in self.offered_channels() if layer in wanted]
        self.stack = picked.get("stack")
        if self._watch and self._watch.changed:
            self._watch.changed, self._edits = False, self._edits + 1

    def events(self) -> list[Any]:
        """The layer events after which the measurement may differ."""
        layers = [self.labels, self.image, *self.channels]
        return events_of(layers, (*TRANSFORM, "data", "axis_labels"))

    def measurement(self) -> Measurement:
        if self.labels:
            images = [self.image, *self.channels] if self.image else []
            version = self._edits, id(self.labels.data)
            return label_layers.of_layer(self._viewer, self.labels, images, self.stack, version)
        present = self._workspace.present
        if not (present and has_content(present)):
            raise InputError(
                "There are no objects yet. Mark objects or regions in the Segment step, or open a "
                "Labels layer from another program, such as Cellpose."
            )
        return self._analyser.measurement(
            present, self._workspace.project.snapshot(), self._channels(present)
        )

    def further(self, annotations: Sequence[Annotation]) -> dict[str, list[Channels]]:
        """The further channels of each annotation that may have any, by its id."""
        return {one.id: self._channels(one) for one in annotations if self._further.knows(one)}

    def _channels(self, annotation: Annotation) -> list[Channels]:
        return list(map(label_layers.channels_of, self._further.of(annotation)))

    def close(self) -> None:
        if self._watch:
            self._watch.close()
        self._watch = None

    def _usual_channels(self) -> list[Any]:
        if self.labels:
            return self._further.of_layer(self.image) if self.image else []
        return self._further.of(present) if (present := self._workspace.present) else []

    def _unasked(self) -> list[Any]:
        return [layer for layer in self.offered() if role(layer) in _UNASKED and layer.visible]

    def _take(self, labels: Any) -> None:
        """Switch to other objects, which start with the default image, channels and stack."""
        present = self._workspace.present
        if (owner := labels or (present and present.id)) == self._owner:
            return
        self.close()
        self.labels, self.image, self._owner = labels, None, owner
        for name in ("image", "channels", "stack"):
            self._picked.pop(name, None)
        if labels and not labels.multiscale:  # A pyramid is read-only, and redraws as it pans.
            self._watch = Watch(self._viewer, labels, self._noticed)
