"""Normalise one channel of an image, using that channel's statistics from the fit.

Whether a pixel belongs to an object is asked at the image's own contrast, so that a dimmer image
gives the same objects. An image that shows no objects is not stretched, and neither is a channel
whose brightness tells the classes apart.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field, NonNegativeFloat

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.features import gaps
from napari_egsis.engine.classifier.features.statistics import ImageStatistics, remove_hot_pixels
from napari_egsis.engine.classifier.features.texture import Texture

LEEWAY = 2
"""Staining varies by up to this factor between the wells of a plate."""
_FAINTEST = 0.125
"""An image with less than this share of the painted objects' contrast is taken for empty."""
_DIM = 0.6
"""Below this share of the painted contrast, an image is empty unless its texture fits."""
_SPARSE = 0.06
"""An image whose `ImageStatistics.cover` is below this holds only a few objects."""
_MIN_VARIETY = 2.6
"""Noise and haze have an `ImageStatistics.variety` below this."""
_STRIPED = 0.7
"""An image whose `ImageStatistics.stripes` is above this shows only the camera's banding."""
_POLAR = 0.3
"""Above this `Texture.polarity`, objects are either bright or dark. Haze is both."""
_SMOOTH = 0.5
"""Haze has a `Texture.blur` above this."""
_SOFTEST = 1.5
"""Shading and blur have this much less `Texture.sharpness` than the painted images."""
_HAZE = 1.7
"""The peaks of haze lie this many times as far from its middle as its 0.5% quantile."""
_BEYOND_BACKGROUND, _BEYOND_OBJECTS = 1, 16
"""Normalised values are clipped this far past their usual range, on each side."""
AGREEING, STEADY, _RESCALED = 1.15, 1.3, 3
"""Factors within which two ratios agree, a gain counts as 1, and noise is from one set-up."""
_LAMP = 20
"""A bright background that changed by more than this factor has an offset, not another lamp."""


@dataclass(frozen=True)
class ChannelStatistics:
    """What the fit learned about a channel, from the `ImageStatistics` of the painted images."""

    dark_background: bool
    contrast: NonNegativeFloat
    clarity: NonNegativeFloat
    variety: NonNegativeFloat
    background: float | None = None
    """The background's level. Files of format 1 lack this field and those below it."""
    quiet: NonNegativeFloat | None = None
    """The noise in the smoothest parts of the image."""
    textures: tuple[Texture, ...] = ()
    faintest: NonNegativeFloat | None = None
    """The lowest contrast of the painted objects that this channel has to find."""
    levels: tuple[NonNegativeFloat, Annotated[float, Field(gt=0, lt=1e30)]] | None = None
    """The heights of the dimmest and the brightest class, if the classes differ in brightness."""
    finds: bool = True
    """Whether this channel is used to find objects. If not, it only tells their classes apart."""
    has_gaps: bool = True
    """False if the background was painted on one constant value, which then counts as data."""
    confined: bool = False
    """Whether the channel is a marker that lies only on objects, so that a wide glow is haze."""

    @property
    def span(self) -> tuple[float, float]:
        """The least and the most contrast that an image of the painted objects can have."""
        dimmest, brightest = self.levels or (self.contrast, self.contrast)
        return min(dimmest, self.contrast), max(brightest, self.contrast)

    @property
    def least(self) -> float:
        """`faintest`, or the usual contrast if the classifier's file lacks that."""
        return self.faintest or self.contrast

    @property
    def noise(self) -> float:
        return self.quiet or self.contrast / (self.clarity or np.inf)

    def gain(self, measured: ImageStatistics) -> float:
        """The factor by which an image's values are scaled from the fit's, as by another bit depth.

        It is read from the noise and the background, which do not depend on the objects. Haze moves
        those too, so a small factor is left to `with_estimated_gain`.
        """
        if measured.gain or not (measured.noise and self.contrast and self.noise):
            return measured.gain or 1.0
        noise, shift = self.noise_ratio(measured), self.background_ratio(measured)
        if shift and not apart(shift, AGREEING):
            return 1.0
        if shift:
            # A bright background is the lamp's light, and the noise need not follow that.
            lamp = not self.dark_background and not apart(shift, _LAMP)
            low, high = sorted([shift, 1 if lamp else shift])
            if low / AGREEING < noise < high * AGREEING:
                return shift if lamp or apart(shift, _RESCALED) else 1.0
        # In a confluent well the cells' texture passes for noise, and their glow for background.
        if not self.has_other_noise(measured) or self.explains(measured.contrast, LEEWAY):
            return 1.0
        low, high = (measured.contrast / max(end, self.contrast / 100) for end in self.span[::-1])
        return float(np.median([noise, shift or 1, np.clip(1, low, high)]))

    def background_ratio(self, measured: ImageStatistics) -> float | None:
        """The ratio of an image's background to the fit's, or None if either is about 0."""
        level, ours = measured.background(dark=self.dark_background), self.background or 0
        return level / ours if level > 0 and ours > 3 * self.noise else None

    def explains(self, contrast: float, leeway: float) -> bool:
        """Whether the painted classes could give an image this contrast."""
        return self.span[0] / leeway <= contrast <= self.span[1] * leeway

    def excess(self, contrast: float) -> float:
        """By how many octaves a contrast lies outside the `span`."""
        return abs(octaves(contrast, np.clip(contrast, *self.span)))

    def has_other_noise(self, measured: ImageStatistics) -> bool:
        """Whether an image's noise is too far from the fit's to come from the same set-up."""
        return apart(self.noise_ratio(measured), _RESCALED)

    def noise_ratio(self, measured: ImageStatistics) -> float:
        own = measured.quiet if self.quiet else measured.noise
        return own / self.noise if own and self.noise else 1.0

    def has_lone_objects(self, measured: ImageStatistics) -> bool:
        """Whether faint debris sets an image's contrast, though it has a few objects as painted."""
        painted = self.gain(measured) * (self.faintest or 0) * self.finds
        return measured.cover < _SPARSE and measured.contrast < painted < STEADY * measured.peak

    def is_empty(self, measured: ImageStatistics) -> bool:
        """Whether an image's contrast is that of haze, stripes or shading, and not of objects."""
        # An empty well has less glow and shot noise, which must not pass for a lower gain.
        gain = self.gain(measured)
        share = measured.contrast / ((1 if 0.5 < gain < 1 else gain) * self.least or np.inf)
        if not _FAINTEST <= share < _DIM:
            return share < _FAINTEST
        if measured.stripes > _STRIPED:
            return True
        monotonous = measured.variety < min(_MIN_VARIETY, self.variety / 1.5)
        if not (self.textures and (texture := measured.texture)):
            return monotonous
        polarity = min(abs(one.polarity) for one in self.textures)
        least = polarity / 2 if monotonous else polarity / 4
        even = abs(texture.polarity) < least if polarity > _POLAR else monotonous
        # Confluent cells are even too, but they have outlines, and gaps that are darker than noise.
        clouds = even and (texture.blur > _SMOOTH or measured.is_gaussian)
        soft = texture.sharpness < min(one.sharpness for one in self.textures) - _SOFTEST
        # A colony is as coarse as shading, but it has sharp edges, and smooth background beside it.
        colony = measured.edges > measured.contrast / 2 and measured.variety > 2 * _MIN_VARIETY
        return clouds or (soft and not colony)


@dataclass(frozen=True)
class Normalisation:
    """Scales one channel of one image to a background of 0 and a usual contrast of 1."""

    background: float
    contrast: float
    low: float
    high: float
    """`low` and `high` bound all but the rarest normalised values."""
    dark_background: bool = True
    fill: float | None = None
    finds: bool = True
    readout: float = 0.0
    """The normalised height of the brightest class, or 0 unless classes differ in brightness."""
    confined: bool = False
    flattened: bool = False
    """Whether values beyond the background, away from the objects, are clipped to it."""

    @classmethod
    def of(cls, measured: ImageStatistics, stats: ChannelStatistics) -> Self:
        gain, (_, dark, bright, _) = stats.gain(measured), measured.quantiles
        least = np.clip(0.3 * stats.clarity, min(0.75 * stats.clarity, 8), 25) * measured.noise
        contrast = max(measured.contrast, float(least))
        if measured.edges < 0.1 * contrast:  # All that shows is shading.
            contrast = max(contrast, 8 * (bright - dark))
        if not stats.finds:
            return cls.at(gain * stats.span[1] or 1.0, measured, stats)
        if not stats.is_empty(measured):
            if stats.levels:  # The dimmest class sets the scale, or brighter ones would hide it.
                dimmest = gain * stats.least
                lowest = max(contrast * stats.least / stats.span[1], min(least, dimmest))
                contrast = float(np.clip(dimmest, lowest, contrast))
            return cls.at(contrast or 1.0, measured, stats)
        # Haze reaches as far to the objects' side as it does to the other. Only what stands out
        # beyond it is kept, since the features compare each pixel with its surroundings.
        own = cls.at(max(contrast, gain * stats.span[1]) or 1.0, measured, stats)
        middle, far = (dark + bright) / 2, measured.quantiles[0 if stats.dark_background else -1]
        reach = np.clip(_HAZE * (middle - far), -3 * measured.contrast, 3 * measured.contrast)
        return replace(own, background=float(middle + reach), flattened=True)

    @classmethod
    def at(cls, contrast: float, measured: ImageStatistics, stats: ChannelStatistics) -> Self:
        """The normalisation that uses a given contrast in place of the image's own."""
        zero = measured.quantiles[1 if stats.dark_background else 2]
        low, high = ((measured.quantiles[end] - zero) / contrast for end in (0, -1))
        readout = stats.gain(measured) * stats.span[1] / contrast if stats.levels else 0.0
        dark, finds, confined = stats.dark_background, stats.finds, stats.confined
        return cls(zero, contrast, low, high, dark, measured.fill, finds, readout, confined)

    @property
    def to_readout(self) -> np.float32:
        """The factor that takes normalised values to heights at which the brightest class is 1."""
        return np.float32((1 if self.dark_background else -1) / self.readout)

    def apply(self, raw: Array) -> Array:
        """Normalise (z, y, x) values. Gaps are filled, and hot pixels are removed."""
        values = np.empty(raw.shape, np.float32)
        below, above = _BEYOND_BACKGROUND + self.readout, _BEYOND_OBJECTS + self.readout
        if self.dark_background:
            ends = 0 if self.flattened else self.low - below, self.high + above
        else:
            ends = self.low - above, 0 if self.flattened else self.high + below
        for plane, out in zip(raw, values, strict=True):
            with np.errstate(over="ignore"):
                np.subtract(plane, self.background, out=out, dtype=np.result_type(raw, np.float32))
                out /= self.contrast
            if self.fill is not None or raw.dtype.kind == "f":
                gaps.bridge(out[None], gaps.missing(plane, self.fill)[None])
            np.clip(out, *ends, out=out)
            remove_hot_pixels(out, 2)
        return values


def apart(ratio: float, factor: float) -> bool:
    return not 1 / factor < ratio < factor


def octaves(value: float, other: float) -> float:
    return float(np.log2((value + 1e-30) / (other + 1e-30)))
