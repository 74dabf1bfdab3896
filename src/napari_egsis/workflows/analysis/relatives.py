"""The parent of each row of a table, and the columns that children give to their parents' table."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.io.source.units import LENGTHS, convert
from napari_egsis.measuring.columns import PIXEL
from napari_egsis.measuring.ratios import ratio
from napari_egsis.measuring.relations import parents_in
from napari_egsis.measuring.tiles import TileCallback
from napari_egsis.workflows.analysis.phenotypes import boxes_of
from napari_egsis.workflows.exports.measurement import PLACES, Measurement
from napari_egsis.workflows.set_labels import SetLabels

_AVERAGED = re.compile(r"area$|volume$|intensity_(mean|median|total|corrected)")
"""The measurements of children whose means their parents get."""


def parents_by_overlap(
    table: pd.DataFrame, child: Measurement, parent: Measurement, tick: TileCallback
) -> Array:
    """The id of each row's parent, or 0. The two sets may lie on different levels of a slide."""
    own, theirs = (SetLabels.on_grid(x.labels(), x.image, x.grid) for x in (child, parent))
    theirs = theirs.only(list(parent.class_names())) if parent.regions else theirs

    def children(tile: Window) -> Array:
        tick()
        return own.read(tile, own.shape)

    found, apart = np.zeros(len(table), np.int64), [name for name in PLACES if name in table]
    frames = table.groupby(apart).indices if apart else {(): np.arange(len(table))}
    for key, rows in frames.items() if len(table) else ():
        place, window = np.atleast_1d(key), own.window
        window = Window.of(
            [*place, *window.starts[len(place) :]], [*place + 1, *window.stops[len(place) :]]
        )
        ids, owners = parents_in(window, children, lambda tile: theirs.read(tile, own.shape))
        found[rows] = owners[ids.searchsorted(table["id"].to_numpy()[rows].astype(ids.dtype))]
    return found


def parent_rows(parents: pd.DataFrame, children: pd.DataFrame, ids: Array) -> Array:
    """The row of `parents` for each child with these parents' `ids`, or -1."""
    ours, theirs = [parents["id"].to_numpy()], [ids]
    for name in (one for one in PLACES if one in parents):
        ours.append(parents[name].to_numpy())
        middle = boxes_of(children)[:, :, 0].sum(axis=1) // 2
        theirs.append(children[name].to_numpy() if name in children else middle)
    return pd.MultiIndex.from_arrays(ours).get_indexer(pd.MultiIndex.from_arrays(theirs))


def child_columns(
    name: str,
    parents: pd.DataFrame,
    children: pd.DataFrame,
    rows: Array,
    further: Collection[str],
    classes: Sequence[str] | None,
) -> dict[str, Array]:
    """The columns that the set `name` gives to its parents. A child counts for its entry in `rows`.

    The `further` columns are averaged too. Without `classes`, each parent has one child at most,
    and gets its values under plain names.
    """

    def total(chosen: Array, values: Array | None = None) -> Array:
        return np.bincount(rows[chosen], None if values is None else values[chosen], len(parents))

    columns, related = dict[str, Array](), rows >= 0
    if classes is not None:
        groups = {"": related}
        if len(classes) > 1:
            groups |= {
                f"_{one}": related & (children["class"] == one).to_numpy() for one in classes
            }
        columns |= {f"{name}_count{ending}": total(own) for ending, own in groups.items()}
        if density := _density(parents):
            columns |= {
                f"{name}_{density[0]}{ending}": ratio(total(own), density[1])
                for ending, own in groups.items()
            }
    for column in (one for one in children if _AVERAGED.match(one) or one in further):
        values = children[column].to_numpy(float, na_value=np.nan)
        known = related & np.isfinite(values)
        title = f"{name}_{column}" if classes is None else f"{name}_mean_{column}"
        columns[title] = ratio(total(known, values), total(known))
    return columns


def is_searched(parents: pd.DataFrame, parent: Measurement, child: Measurement) -> Array:
    """Which parents lie wholly within the part of the image that the children are from."""
    boxes, inside = boxes_of(parents), np.ones(len(parents), bool)
    for number, axis in enumerate("ZYX"):
        if f"bbox_start_{axis.lower()}" in parents:
            factor = parent.length(axis, parent.grid.level) / child.length(axis, child.grid.level)
            start, stop = np.multiply(child.span(axis), factor)
            inside &= (boxes[:, 0, number] > start - 1) & (boxes[:, 1, number] < stop + 1)
    for column, axis in PLACES.items():
        if column in parents:
            inside &= parents[column].between(*child.span(axis), inclusive="left").to_numpy()
    return inside | (parents["pixels"] == 0).to_numpy()


def _density(parents: pd.DataFrame) -> tuple[str, Array] | None:
    """The name of a density, and each parent's size in its unit. None without any parent."""
    unit, ndim = next(iter(parents["unit"]), ""), 3 if "volume" in parents else 2
    size = parents["volume" if ndim == 3 else "area"].to_numpy()
    if unit in LENGTHS:
        return f"per_mm{ndim}", size * convert(1, unit, "millimeter") ** ndim
    return ("per_megapixel", size / 1e6) if unit == PIXEL else None
