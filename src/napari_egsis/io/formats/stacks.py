"""The chunks in which a large stack of planes is read."""

import math
from collections.abc import Sequence

_PIXELS = 2**20


def plane_chunks(shape: Sequence[int]) -> tuple[int, ...] | None:
    """Small planes are read several at a time, since each chunk costs time. None for large ones."""
    chunks, room = list(shape[-2:]), _PIXELS // math.prod(shape[-2:])
    if room < 2:
        return None
    for length in reversed(shape[:-2]):
        chunks.insert(0, min(length, max(room, 1)))
        room //= length
    return tuple(chunks)
