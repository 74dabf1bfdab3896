"""The status line under the table of objects."""

from collections.abc import Sequence

import pandas as pd

from napari_egsis.core.words import counted
from napari_egsis.measuring.columns import PIXEL
from napari_egsis.plugin.workspace.listing import ShownTable
from napari_egsis.workflows.exports.contents import has_outline
from napari_egsis.workflows.exports.filters import described
from napari_egsis.workflows.exports.measurement import PLACES, Measurement


def summary(
    measurement: Measurement,
    listing: ShownTable,
    caveats: Sequence[str],
    unit: str | None,
    layer: str,
) -> str:
    """The status line: any caveats, the counts, the filters and the pixel size.

    `layer` is the name of the measured Labels layer, unless the objects are the project's own.
    """
    whole = tuple((0, n) for n in measurement.image.shapes[measurement.grid.level])
    where = f" in the layer '{layer}'" * bool(layer)
    where += " in this part of the image" * (measurement.grid.window != whole)
    said = [*caveats, f"{_counts(measurement, listing.table.iloc[listing.rows])}{where}."]
    if listing.applied:
        filters = described(listing.applied)
        said.append(
            f"The filters keep {filters}, and leave out {counted(listing.left_out, 'row')}."
        )
    idle = {name: one for name, one in listing.filters.items() if name not in listing.applied}
    if idle and len(listing.table):
        said.append(f"This table has no column for the filter {described(idle)}.")
    if measurement.annotation and has_outline(measurement.annotation) and not measurement.regions:
        said.append("The outline that you have not kept yet is included.")
    return " ".join(filter(None, [*said, *_on_sizes(measurement, unit), measurement.remark]))


def _counts(measurement: Measurement, rows: pd.DataFrame) -> str:
    """An id that is in several frames is a track, and each of its rows is a detection."""
    ids = rows["id"].nunique()
    if "frame" in rows and ids < len(rows) and not measurement.regions:
        return f"{counted(ids, 'track')}, {counted(len(rows), 'detection')}"
    said = counted(ids, "region") if measurement.regions else counted(len(rows), "object")
    places = [counted(rows[name].nunique(), name) for name in PLACES if name in rows]
    return said + f" in {' and '.join(places)}" * bool(places and len(rows))


def _on_sizes(measurement: Measurement, unit: str | None) -> list[str]:
    geometry = measurement.image.sampled(measurement.grid)
    if unit == PIXEL:
        return ["Sizes are in pixels."]
    if geometry.unit:
        said = [f"A pixel is {geometry.pixel_size()}."]
    elif set(geometry.spacing) != {1}:
        said = [f"A pixel is {geometry.pixel_size()}, and its unit is not known."]
    else:
        said = ["Sizes are in pixels, because the image has no pixel size."]
    if unit and not geometry.unit:
        said.append("To use another unit, set the pixel size in the Images step.")
    if "Z" in geometry.names and not geometry["Z"].step and measurement.stack == "volume":
        said.append("The distance between slices is not known, so it is taken as one pixel.")
    return said
