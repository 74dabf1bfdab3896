"""The step that finds spots and foci."""

from collections.abc import Sequence
from dataclasses import dataclass

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.model import Domain
from napari_egsis.engine.image.channels import chosen_channels
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.engine.spots.model import SpotModel
from napari_egsis.project.options import SetOptions
from napari_egsis.workflows.request import Request
from napari_egsis.workflows.steps.tiled import Labeller, Tile, TiledStep


@dataclass(frozen=True)
class _Spots(Labeller):
    model: SpotModel
    channels: tuple[int, ...]
    sensitivity: float

    def halo(self, spacing: tuple[float, ...]) -> Sequence[int]:
        return self.model.halo_at(spacing)

    def label(self, tile: Tile) -> Array:
        pixels = tile.pixels(self.channels)
        return self.model.detect(pixels, tile.seeds, tile.spacing, self.sensitivity)[0]


class SpotStep(TiledStep):
    key, title = "spots", "Find spots and foci"
    tooltip = "Dab a few spots, and find all others on every image, also inside other objects."
    advice = (
        "Dab about five single spots. Include faint ones, and avoid clumps.",
        "Now choose the class of the spots (W), and dab about five of them.",
        "Dab spots that are missing, and paint 'background' (Q) on false ones. Or move the slider.",
    )
    learns = True
    controls = ("sensitivity",)

    @classmethod
    def is_ready(cls, options: SetOptions, painted: frozenset[int]) -> bool:
        return max(painted, default=0) > BACKGROUND

    def labeller(
        self, options: SetOptions, examples: list[Tile], request: Request, domain: Domain
    ) -> Labeller:
        channels = chosen_channels(request.settings.channels, domain.channels, domain.channel_names)
        dabbed = [(tile.pixels(channels), tile.seeds) for tile in examples]
        return _Spots(SpotModel.fit(dabbed, examples[0].spacing), channels, options.sensitivity)
