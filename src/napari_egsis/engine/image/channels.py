"""The channels that the user chose to segment on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from napari_egsis.errors import InputError


def chosen_channels(choice: str, count: int, names: Sequence[str] = ()) -> tuple[int, ...]:
    """The indices of the channels in a text such as "DAPI" or "1,3". No indices mean all.

    A name takes precedence over a number, since channels are often named for a wavelength.
    """
    known = [name.strip().casefold() for name in names] if len(names) == count else []
    words = [choice] if choice.strip().casefold() in known else choice.split(",")
    found = set()
    for word in filter(None, map(str.strip, words)):
        if known.count(word.casefold()) == 1:
            found.add(known.index(word.casefold()))
        elif word.isdecimal() and 1 <= int(word) <= count:
            found.add(int(word) - 1)
        else:
            numbers = f"a number from 1 to {count}" if count > 1 else "1"
            named = f", or from the names {', '.join(names)}" * bool(known)
            raise InputError(f"The image has no channel {word!r}. Choose {numbers}{named}.")
    return tuple(sorted(found))


def with_channels(image: Any, axis: int | None, choice: str, names: Sequence[str] = ()) -> Any:
    """The image with only the chosen channels along its `axis` of channels, if it has one."""
    chosen = chosen_channels(choice, 1 if axis is None else image.shape[axis], names)
    return np.take(image, chosen, axis) if chosen and axis is not None else image
