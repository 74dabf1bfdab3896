"""Which further layers are measured with each image. A layer never changes its image unasked."""

from itertools import takewhile
from typing import Any

from napari_egsis.plugin.layers.notes import role
from napari_egsis.plugin.layers.transforms import level_shapes
from napari_egsis.plugin.objects.label_layers import alike
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.images import ProjectImage


class FurtherChannels:
    """Each image's further channels, remembered because its layer may leave and return on top."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._viewer = workspace, workspace.viewer
        self._picked: dict[ProjectImage, list[Any]] = {}
        self._seen: dict[ProjectImage, list[Any]] = {}

    def pick(self, image: ProjectImage, layers: list[Any]) -> None:
        self._picked[image] = list(layers)
        self._seen.pop(image, None)

    def follow(self) -> None:
        layers, present = self._viewer.layers, self._workspace.present
        images = {one.image for one in self._workspace.project.annotations}
        for known in (self._picked, self._seen):
            for image, own in list(known.items()):
                known[image] = [layer for layer in own if layer in layers]
                if not (known[image] or image in images):
                    del known[image]
        if present and self._counts(present) and present.image not in self._picked:
            self._seen[present.image] = self.of(present)

    def knows(self, annotation: Annotation) -> bool:
        """Whether an image can have further channels. This is quick, also for a large project."""
        image = annotation.image
        return bool(
            self._picked.get(image) or self._seen.get(image) or self._workspace.images.layer(image)
        )

    def of(self, annotation: Annotation) -> list[Any]:
        """An annotation's further channels, apart from those that it segments on."""
        image, layer_of = annotation.image, self._workspace.images.layer
        own = self._picked.get(image)
        if own is None:
            own = self._usual(image, layer_of(image))
        taken = list(map(layer_of, annotation.images))
        fitting = (x for x in self._viewer.layers if x in own and x not in taken)
        return [layer for layer in fitting if tuple(level_shapes(layer)) == image.shapes]

    def of_layer(self, layer: Any) -> list[Any]:
        image = self._workspace.images.known(layer)
        return self._picked[image] if image in self._picked else self._usual(image, layer)

    def _usual(self, image: ProjectImage | None, layer: Any) -> list[Any]:
        """The default channels: additive layers that no other image has."""
        workspace = self._workspace
        annotations = filter(self._counts, workspace.project.annotations)
        others = [one for one in annotations if image not in one.images]
        claimed = [workspace.images.layer(own) for one in others for own in one.images]
        claimed += [x for k, own in (self._seen | self._picked).items() if k != image for x in own]
        found = self._seen.get(image, []) if image else []
        found = found + (self._beside(layer, others) if layer else [])
        return [x for x in found if x.blending == "additive" and x not in claimed]

    def _counts(self, annotation: Annotation) -> bool:
        """Whether an annotation claims its layer. A blank one on an additive layer does not."""
        return not (annotation.is_blank and annotation.image.options.get("blending") == "additive")

    def _beside(self, layer: Any, others: list[Annotation]) -> list[Any]:
        """The additive layers of an image. Among images of one shape, the layers' order decides."""
        workspace, shapes = self._workspace, tuple(level_shapes(layer))
        same_shape = [
            workspace.images.layer(one.image) for one in others if one.image.shapes == shapes
        ]
        layers = alike(self._viewer, layer)
        added = [x for x in layers if x.blending == "additive" and x not in same_shape]
        alone = len(layers) - len(added) <= (layer.blending == "additive")
        if alone and not (same_shape or workspace.project.folder):
            return added
        place = self._viewer.layers.index
        below = [x for x in layers if place(x) < place(layer)]
        # Right above another image, the layers that follow may be channels of either.
        piled = below and below[-1] not in added
        # Channels may be left over from an image of this shape whose layer has gone.
        exposed = None in same_shape and role(layer) is None
        return [] if piled or exposed else list(takewhile(added.__contains__, layers[len(below) :]))
