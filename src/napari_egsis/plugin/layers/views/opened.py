"""A project's file as layer data, for napari's reader, which runs with or without a dock."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from napari.layers import Layer

from napari_egsis.io.access import reading
from napari_egsis.plugin.layers.notes import KEY, LayerData
from napari_egsis.plugin.layers.placement import calibration_note, placement
from napari_egsis.plugin.layers.views import contents
from napari_egsis.plugin.layers.views.images import image_layer_data
from napari_egsis.project.document import Document
from napari_egsis.project.storage.files import read_project

OPENED = "egsis project"


@dataclass(frozen=True)
class Opened:
    """A project that travels in a layer's metadata until a dock takes it up."""

    project: Document
    part: int | str
    """The number of an image of the present annotation, or a role."""

    def __deepcopy__(self, _memo: Any) -> None:
        """A duplicate of the layer is no part of the project."""


def project_data(path: Path) -> list[LayerData]:
    """The layers of the annotation that was on screen, each with the project in its metadata."""
    project = read_project(path)
    annotation = project.present
    assert annotation
    layers: dict[int | str, LayerData] = {}
    with reading(path, "saved work"):
        for number, image in enumerate(annotation.images):
            layers[number] = image_layer_data(image, "channel" if number else "image")
        first, grid = Layer.create(*layers[0]), annotation.grid
        placed = placement(first, grid)
        calibration = calibration_note(first, grid, placed)
        looks = project.views[annotation.id].looks
        for role in contents.shown_roles(annotation, looks):
            data = layers[role] = contents.layer_data(
                annotation, project.classes, role, placed, looks.get(role)
            )
            if data[2] == "labels" and role in contents.NOUNS:
                data[1]["metadata"][KEY] |= calibration
    for part, (_, options, _) in layers.items():
        options["metadata"][OPENED] = Opened(project, part)
    return list(layers.values())
