"""The public entries: check and normalise, then hand over to the prepared image."""

from collections.abc import Sequence
from typing import Any

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.layout import as_arraylike, find_layout, layout_for
from napari_egsis.engine.prepared import Prepared
from napari_egsis.engine.solution import Solution
from napari_egsis.settings import Settings


class Segmenter:
    """An image prepared once, for seeds that change. The options are those of `segment`.

    Without `channel_axis` or `spacing`, a last axis of up to four is taken for channels. If the
    seeds then show otherwise, the image is prepared again.
    """

    def __init__(
        self,
        image: Any,
        *,
        settings: Settings | None = None,
        channel_axis: int | None = None,
        spacing: Sequence[float] | None = None,
    ) -> None:
        self._image, self._axes = as_arraylike(image), (channel_axis, spacing)
        layout = find_layout(self._image, *self._axes, ndim=None)
        self._prepared = Prepared(self._image, layout, _checked(settings))

    def segment(self, seeds: Any) -> Array:
        """The class of every pixel, as a fresh `segment` would give it."""
        return self._solve(seeds, None).labels

    def segment_box(self, box: Any, *, seeds: Any = None) -> Array:
        """The object inside `box`, as a fresh `segment_box` would give it."""
        return self._solve(seeds, box).labels

    def probabilities(self, seeds: Any) -> Array:
        """Each class's probability: float32, with a leading entry per id in ascending order."""
        return self._solve(seeds, None).probabilities()

    def _solve(self, seeds: Any, box: Any) -> Solution:
        prepared = self._prepared
        layout = layout_for(self._image, seeds, box, *self._axes)
        if layout != prepared.layout:
            prepared = self._prepared = Prepared(self._image, layout, prepared.settings)
        return prepared.solve(seeds, box)


def segment(
    image: Any,
    seeds: Any,
    *,
    settings: Settings | None = None,
    channel_axis: int | None = None,
    spacing: Sequence[float] | None = None,
) -> Array:
    """Spread the classes of `seeds` over `image`.

    Args:
        image: A plane or a volume. One more axis than `seeds` has, at the end, is channels.
        seeds: 0 where unlabelled, and any positive integers for at least two classes.
        settings: By default, `Settings()`.
        channel_axis: Where the channels are, if not last.
        spacing: A pixel's size along each spatial axis.

    Returns:
        An array of the seeds' shape, in which every pixel has one of their ids.

    Raises:
        InputError: A `ValueError` that names what cannot be used.
    """
    return _once(image, seeds, None, settings, channel_axis, spacing)


def segment_box(
    image: Any,
    box: Any,
    *,
    seeds: Any = None,
    settings: Settings | None = None,
    channel_axis: int | None = None,
    spacing: Sequence[float] | None = None,
) -> Array:
    """Find the object (2) inside `box`; all else is background (1).

    `box` is a mask of the image's pixels, nonzero inside a rectangle or any other loop. `seeds`
    may add corrections, and the object then takes their id. The rest is as for `segment`.
    """
    return _once(image, seeds, box, settings, channel_axis, spacing)


def _once(
    image: Any,
    seeds: Any,
    box: Any,
    settings: Settings | None,
    channel_axis: int | None,
    spacing: Sequence[float] | None,
) -> Array:
    image = as_arraylike(image)
    layout = layout_for(image, seeds, box, channel_axis, spacing)
    return Prepared(image, layout, _checked(settings)).solve(seeds, box).labels


def _checked(settings: Settings | None) -> Settings:
    if settings is not None and not isinstance(settings, Settings):
        raise TypeError(f"settings must be a Settings, not {type(settings).__name__}.")
    return settings or Settings()
