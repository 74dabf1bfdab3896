"""Small pictures of single objects, all with one contrast and one magnification."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from skimage.segmentation import find_boundaries

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.plugin.layers.views.channel_looks import usual_colormaps, usual_contrast
from napari_egsis.workflows.analysis.phenotypes import boxes_of, frame_of, in_frame
from napari_egsis.workflows.exports.measurement import PLACES, Measurement
from napari_egsis.workflows.set_labels import SetLabels

Looks = tuple[tuple[float, ...], ...]
"""The two contrast limits of each channel, and its red, green and blue."""
SIDE = 60
_ROOM = 1.6
"""A picture is so many times as wide as a large object."""


@dataclass(eq=False)
class Crops:
    measurement: Measurement
    looks: Looks = ()
    """How the window shows each channel, if it has a color composite."""

    def __post_init__(self) -> None:
        self._made: dict[int, Array] = {}

    @cached_property
    def rows(self) -> pd.DataFrame:
        """A row for each id. A track is shown in its first frame."""
        return self.measurement.sizes().drop_duplicates("id").set_index("id", drop=False)

    def of(self, number: int) -> Array:
        """An object's middle slice as RGB, with a thin line around the object."""
        if number not in self._made:
            self._made[number] = self._draw(self.rows.loc[[number]])
        return self._made[number]

    def _draw(self, row: pd.DataFrame) -> Array:
        place = {name: int(row[name].iloc[0]) for name in PLACES if name in row}
        pixels, box = frame_of(self.measurement, place).pixels, boxes_of(row)[0]
        side = max(self._side, 1.2 * np.ptp(box[:, 1:], axis=0).max())
        offsets = (np.arange(SIDE) + 0.5 - SIDE / 2) * side / SIDE
        middle, shape = box.mean(axis=0), pixels.shape[1:]
        y, x = (np.floor(middle[a] + offsets).astype(int) for a in (1, 2))
        window = Window.of([middle[0], y[0], x[0]], [middle[0] + 1, y[-1] + 1, x[-1] + 1]).grown(
            0, shape
        )
        index = np.ix_(
            *((n - window.starts[a]).clip(0, window.shape[a] - 1) for a, n in ((1, y), (2, x)))
        )
        values = np.nan_to_num(np.asarray(pixels[:, *window.slices], float))[:, 0][:, *index]
        low, high, colors = self._look
        shown = ((np.moveaxis(values, 0, -1) - low) / (high - low)).clip(0, 1) @ colors
        near = in_frame(window, tuple(place.values()), len(self._labels.shape))
        own = self._labels.read(near, self._labels.shape).reshape(window.shape[1:])[index]
        edge = find_boundaries(own == row["id"].iloc[0], mode="outer")
        shown[edge] = (shown[edge] + (1, 1, 0)) / 2
        shown *= np.outer((y >= 0) & (y < shape[1]), (x >= 0) & (x < shape[2]))[..., None]
        return (255 * shown.clip(0, 1)).astype(np.uint8)

    @cached_property
    def _side(self) -> float:
        return _ROOM * float(
            np.quantile(np.ptp(boxes_of(self.rows)[:, :, 1:], axis=1).max(axis=1), 0.9)
        )

    @cached_property
    def _labels(self) -> SetLabels:
        own = self.measurement
        return SetLabels.on_grid(own.labels(), own.image, own.grid)

    @cached_property
    def _look(self) -> tuple[Array, Array, Array]:
        """Each channel's contrast limits and color, as the window shows them."""
        image = self.measurement.image
        pixels = image.pixels(self.measurement.grid)
        if len(looks := np.array(self.looks)) == len(pixels):
            return looks[:, 0], looks[:, 1], looks[:, 2:]
        low, high = np.transpose([usual_contrast(channel)[0] for channel in pixels])
        if image.rgb:
            return low[:3].min(), high[:3].max(), np.eye(len(pixels), 3)
        names = (
            image.channel_names if len(image.channel_names) == len(pixels) else [""] * len(pixels)
        )
        colors = [one.colors[-1][:3] for one in usual_colormaps(names)]
        return low, high, np.array(colors) if len(pixels) > 1 else np.ones((1, 3))
