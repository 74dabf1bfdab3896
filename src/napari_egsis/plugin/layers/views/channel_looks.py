"""The color and the contrast that a channel is first shown with."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from napari.utils.colormaps import Colormap, ensure_colormap

_STAINS = {
    "gray": r"bright|phase|transmi|\b(bf|dic|ph|pc|tl|td|trans)\b",
    "blue": r"dapi|hoechst|\bdna\b|blue|bfp|\b\D*(350|405)(nm)?\b",
    "green": r"gfp|fitc|green|neon|calcein|\bcy2\b|488",
    "cyan": r"cfp|cyan|turquoise",
    "yellow": r"yfp|yellow|venus|citrine",
    "magenta": r"cy5|far.?red|magenta|draq|\b\D*(633|640|647)(nm)?\b",
    "red": r"rfp|cherry|tomato|scarlet|tritc|texas|cy3|(\b|ds|tx)red\b|555|561|568|594",
}
_SPARE = ("green", "magenta", "cyan", "yellow", "blue", "bop orange", "bop purple")
"""The colors of other channels. The first ones also differ for color-blind people."""
_BLUE = Colormap(["black", "#3366ff"], name="light blue")
"""Pure blue is too dark on a screen to judge faint nuclei."""
_SIDE, _PLANES = 512, 5
_PERCENTILES = (0.5, 99.95)


def usual_colors(names: Sequence[str]) -> list[str]:
    """The name of a colormap for each channel: that of its stain, or else one that is free."""
    colors = []
    for name in names:
        words = name.casefold().replace("_", " ")
        color = next((c for c, stain in _STAINS.items() if re.search(stain, words)), "")
        colors.append("" if color in colors else color)
    if "red" in colors and "green" in colors:  # Many people cannot tell those two apart.
        colors[colors.index("red")] = "yellow" if "magenta" in colors else "magenta"
    spare = [color for color in _SPARE if color not in colors] + list(_SPARE) * len(names)
    colors = ["" if color in colors[:n] else color for n, color in enumerate(colors)]
    return [color or spare.pop(0) for color in colors]


def usual_colormaps(names: Sequence[str]) -> list[Colormap]:
    return [_BLUE if color == "blue" else ensure_colormap(color) for color in usual_colors(names)]


def usual_contrast(level: Any) -> tuple[tuple[float, float], tuple[float, float]]:
    """The contrast limits for a channel, and the range of their slider.

    Of a lazy array, only the middle of one plane is read.
    """
    stack = np.argsort(level.shape, kind="stable")[:-2]
    index = []
    for axis, length in enumerate(level.shape):
        if isinstance(level, np.ndarray):
            index.append(slice(None, None, -(-length // (_PLANES if axis in stack else _SIDE))))
        else:
            start = max(length - (side := 1 if axis in stack else _SIDE), 0) // 2
            index.append(slice(start, start + side))
    values = np.asarray(level[tuple(index)], float)
    values = values[np.isfinite(values)]
    least, low, high, most = np.percentile(values if values.size else 0, (0, *_PERCENTILES, 100))
    high = high if high > low else most if most > low else low + 1
    return (float(low), float(high)), (min(float(least), 0), float(2 * max(most, high) - least))
