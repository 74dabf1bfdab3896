"""Rule out the ways in which a linking could bring back what the user has taken apart."""

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.objects import SEVERED
from napari_egsis.engine.lineage.pairing import Links, Pairing, Rule

_UNDIVIDED = 2
"""A track whose division was removed does not divide within so many frames of that."""


def detours(pairing: Pairing, reach: int) -> list[Rule]:
    """Each break, with the links that would get around it by skipping up to `reach` frames."""
    return [
        Rule(earlier, later, "break")
        for source, target, kind in pairing.rules
        if kind in SEVERED
        for earlier in _chain(source, pairing.before, reach)
        for later in _chain(target, pairing.after, reach)
    ]


def may_divide(pairing: Pairing, links: Links) -> Array:
    """Whether each link may lead from a mother to a daughter. What was broken off is none."""
    undivided, orphans = list[int](), [x.target for x in pairing.rules if x.kind in SEVERED]
    for source in {rule.source for rule in pairing.rules if rule.kind == "undivision"}:
        undivided += _chain(source, pairing.before, _UNDIVIDED)
        undivided += _chain(source, pairing.after, _UNDIVIDED)
        orphans += _chain(source, pairing.before, _UNDIVIDED - 1)
    return ~(np.isin(links.sources, undivided) | np.isin(links.targets, orphans))


def _chain(detection: int, steps: Array, reach: int) -> list[int]:
    """A detection, and the next ones that `steps` leads to."""
    chain = [detection]
    while len(chain) <= reach and steps[chain[-1]] >= 0:
        chain.append(int(steps[chain[-1]]))
    return chain
