"""A generated time-lapse of nuclei that wander and divide, with its exact lineage."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array

_SHAPE, _FRAMES = (220, 320), 24
_FOUNDERS = (55 + 60j, 160 + 50j, 265 + 62j, 62 + 165j, 165 + 160j, 262 + 163j)
"""The first nuclei's centres, as column + row * 1j like all places here."""
_DIVISIONS = {1: 3, 5: 6, 3: 9, 6: 14, 4: 19, 7: 16, 8: 18, 9: 20}
"""The last frame of each track that divides. Daughters get the next two ids."""
_LIFTED = {(9, 18), (9, 19), (9, 20)}
"""In these frames, a mother has rounded up so far that she is out of focus, and in no truth."""
_AXES, _APART, _MARGIN, _TEXTURE = (15.0, 11.5), 34, 20, 48


@dataclass
class _Nucleus:
    place: complex
    heading: complex
    long_axis: complex
    size: float
    stain: float
    texture: Array
    born: int = -_FRAMES

    def looks(self, frame: int, last: int) -> tuple[float, float, float]:
        """The half axes and the brightness. The same DNA is brighter in a smaller area."""
        age = frame - self.born
        grown = min(0.76 + 0.02 * age, 1.0)
        if frame == last:  # The chromosomes lie in a plate, across which the cell divides.
            long, short = 0.95, 0.6
        elif frame == last - 1:
            long, short = 0.88, 0.92
        else:
            long, short = (0.68, 0.55) if age == 0 else (grown, grown)
        dna = min(0.5 + 0.042 * age, 1.0)
        halves = np.multiply(_AXES, (long, short)) * self.size
        return halves[0], halves[1], self.stain * dna / (long * short)


def colony() -> tuple[Array, Array, dict[int, int]]:
    """The light of a DNA stain in each frame; an id for each track; and each daughter's mother."""
    rng = np.random.default_rng(5)
    nuclei = {n: _new(rng, place, rng.uniform(520, 760)) for n, place in enumerate(_FOUNDERS, 1)}
    light, truth = np.zeros((_FRAMES, *_SHAPE)), np.zeros((_FRAMES, *_SHAPE), np.uint8)
    haze, mothers = np.zeros(light.shape), dict[int, int]()
    for frame in range(_FRAMES):
        for number, nucleus in nuclei.items():
            looks = nucleus.looks(frame, _DIVISIONS.get(number, 2 * _FRAMES))
            if (number, frame) in _LIFTED:
                _draw(own := np.zeros(_SHAPE), np.zeros(_SHAPE), number, nucleus, *looks)
                haze[frame] += 0.4 * ndimage.gaussian_filter(own, 9)
            else:
                _draw(light[frame], truth[frame], number, nucleus, *looks)
        _move(rng, list(nuclei.values()))
        for number in [n for n in nuclei if _DIVISIONS.get(n) == frame]:
            mother = nuclei.pop(number)
            for side in (1j, -1j):
                away = side * mother.long_axis
                new = _new(rng, mother.place + 14 * away, mother.stain * rng.uniform(0.95, 1.05))
                new.heading, new.long_axis, new.born = 4 * away, mother.long_axis, frame + 1
                new.size = mother.size
                daughter = len(_FOUNDERS) + len(mothers) + 1
                nuclei[daughter], mothers[daughter] = new, number
    return ndimage.gaussian_filter(light, (0, 1, 1)) + haze, truth, mothers


def _new(rng: np.random.Generator, place: complex, stain: float) -> _Nucleus:
    heading, long_axis = np.exp(2j * np.pi * rng.random(2))
    fine, coarse = (
        ndimage.gaussian_filter(rng.normal(size=(_TEXTURE, _TEXTURE)), sigma)
        for sigma in (1.3, 2.5)
    )
    texture = 1 + 0.1 * fine / fine.std() - 0.4 * np.clip(coarse / coarse.std() - 1.3, 0, 1)
    return _Nucleus(place, 3 * heading, long_axis, rng.uniform(0.92, 1.08), stain, texture)


def _move(rng: np.random.Generator, nuclei: list[_Nucleus]) -> None:
    """Each nucleus takes a step of a persistent random walk, and gives way to its neighbours."""
    places = np.array([one.place for one in nuclei])
    for one in nuclei:
        away = one.place - places[places != one.place]
        push = (away / np.abs(away) * np.maximum(_APART + 6 - np.abs(away), 0)).sum() / 2
        one.heading = 0.75 * one.heading + complex(*rng.normal(0, 3, 2))
        wanted = one.place + one.heading + push
        x, y = np.clip((wanted.real, wanted.imag), _MARGIN, np.subtract(_SHAPE[::-1], _MARGIN))
        one.place = complex(x, y)
        one.long_axis *= np.exp(1j * rng.normal(0, 0.15))


def _draw(
    light: Array, truth: Array, number: int, one: _Nucleus, long: float, short: float, glow: float
) -> None:
    rows, columns = np.ogrid[: _SHAPE[0], : _SHAPE[1]]
    turned = (columns + 1j * rows - one.place) / one.long_axis
    radius = (turned.real / long) ** 2 + (turned.imag / short) ** 2
    inside = radius < 1
    own = turned[inside] + (1 + 1j) * _TEXTURE / 2
    texture = one.texture[own.imag.astype(int), own.real.astype(int)]
    light[inside], truth[inside] = glow * texture * (1 - 0.35 * radius[inside] ** 3), number
