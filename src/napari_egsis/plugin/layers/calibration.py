"""The axes and the pixel size of a napari layer."""

from contextlib import suppress
from typing import Any

from napari.layers import Layer

from napari_egsis.errors import InputError
from napari_egsis.io.formats.endings import open_source
from napari_egsis.io.source.geometry import UNNAMED, Axis, Geometry
from napari_egsis.io.source.image import SeveralSeriesError, lazily
from napari_egsis.io.source.matching import with_axes_from_labels
from napari_egsis.plugin.layers.notes import note, notes, source_of
from napari_egsis.plugin.layers.transforms import level_shapes, transform_of
from napari_egsis.project.calibration import AS_NOTED, geometry_from, geometry_note, unscaled


def geometry_of(layer: Layer, channel_axis: int | None = AS_NOTED) -> Geometry:
    options = transform_of(layer) | {"axis_labels": layer.axis_labels}
    return geometry_from(options, notes(layer), level_shapes(layer)[0], channel_axis)


def learn_from_file(layer: Any) -> None:
    """Note the file's axes and pixel size on a layer that napari's own reader opened."""
    origin = source_of(layer)
    if "geometry" in notes(layer) or origin.reader_plugin != "napari":
        return
    with suppress(InputError):
        source = with_axes_from_labels(open_source(origin.path, "0"), None)
        names = list(source.channel_names)
        samples = source.length("C") if layer.rgb else 0
        source = (source.without_channels() if layer.rgb else source).squeezed("")
        shape = level_shapes(layer)[0]
        if source.shape == tuple(n for n in shape if n > 1):
            named = iter(source.geometry.axes)
            axes = [next(named) if n > 1 else Axis(UNNAMED, stated=False) for n in shape]
            geometry = source.geometry.with_axes(axes).assumed(shape)
            note(layer, **geometry_note(geometry, unscaled(shape), shape), samples=max(samples, 3))
            note(layer, channel_names=names)


def check_one_image(layer: Any) -> None:
    """Refuse a layer in which napari's reader stacked stage positions as if they were slices."""
    origin = source_of(layer)
    if "geometry" in notes(layer) or origin.reader_plugin != "napari":
        return
    try:
        with lazily():
            open_source(origin.path)
    except SeveralSeriesError as error:
        raise InputError(
            f"The layer '{layer.name}' joins the {len(error.titles)} images of its file. Open that "
            "with 'Open…' or 'Folder…' in the Segment dock, which keep them apart."
        ) from None
    except InputError:
        pass  # napari may read what we do not.
