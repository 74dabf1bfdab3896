"""The mother of each track, on its way from an annotation or a result's record into a table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from napari_egsis.measuring.tracks import has_tracks
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Snapshot
from napari_egsis.workflows.exports.contents import as_kept

_KEY, _COLUMN = "predecessors", "predecessor"


def predecessors_of(annotation: Annotation, project: Snapshot) -> dict[int, int]:
    """The mother of each track. Objects that are made from a parent set's have their lineage."""
    objects, name = annotation.objects, project.definitions.of(annotation.set_name).parent
    derived = name and annotation.searching.step.keeps_ids
    if not (derived and (parent := project.on_image(annotation, name))):
        return objects.predecessors
    theirs, made = predecessors_of(as_kept(parent), project), objects.rows.items()
    return objects.predecessors | {n: theirs[n] for n, row in made if row.parent and n in theirs}


def predecessors_entry(predecessors: Mapping[int, int]) -> dict[str, Any]:
    """The entry of a result's record, which is left out if no track has a mother."""
    return {_KEY: list(map(list, sorted(predecessors.items())))} if predecessors else {}


def predecessors_in(record: Mapping[str, Any]) -> dict[int, int]:
    return {int(number): int(mother) for number, mother in record.get(_KEY, ())}


def add_predecessors(table: pd.DataFrame, predecessors: Mapping[int, int]) -> None:
    """Set the column `predecessor`, which a time-lapse's objects have even if none divides."""
    if not (predecessors or has_tracks(table)):
        return
    codes, ids = pd.factorize(table["id"])
    mothers = [predecessors.get(number, 0) for number in ids.tolist()]
    values = np.array(mothers, np.uint64 if max(mothers, default=0) >= 2**63 else np.int64)[codes]
    if _COLUMN in table:
        table[_COLUMN] = values
    else:
        table.insert(list(table).index("unit"), _COLUMN, values)
