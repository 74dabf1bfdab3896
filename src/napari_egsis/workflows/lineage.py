"""A time-lapse's tracks as a value of their own, outside a project."""

import warnings
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari_egsis.engine.image.layout import as_arraylike
from napari_egsis.errors import InputError
from napari_egsis.io.access import PathLike, reading
from napari_egsis.io.formats.endings import is_zarr, open_source, write_labels
from napari_egsis.io.lineage.ctc import write_ctc
from napari_egsis.io.lineage.files import find_lineage, read_tracked
from napari_egsis.io.lineage.tracked import Tracked, presence_in, whole_divisions
from napari_egsis.io.source.geometry import Geometry
from napari_egsis.io.source.image import Source
from napari_egsis.io.tables import write_csv
from napari_egsis.measuring.table import object_table
from napari_egsis.workflows.applying.classes import KEY, names_in, runs_of
from napari_egsis.workflows.exports.files import widened
from napari_egsis.workflows.exports.formats import CTC, GEFF, format_for
from napari_egsis.workflows.exports.predecessors import predecessors_entry, predecessors_in

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Lineage:
    """The tracks of a time-lapse, and which of them divided into which.

    Attributes
    ----------
    labels : array
        The id of each pixel's track, with time as the first axis. A large one is a dask array.
    tracks : pandas.DataFrame
        A row for each track: ``id``, ``first_frame``, ``last_frame``, ``parent`` and its
        measurements.
    geometry : optional
        The pixel size and the frames' times, for `export` to write. `link_lineage` and
        `read_lineage` set it.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_egsis as egsis
    >>> objects = np.zeros((3, 16, 16), int)
    >>> objects[0, 4:10, 4:10], objects[1, 4:10, 5:11], objects[2, 4:10, 6:12] = 7, 8, 9
    >>> lineage = egsis.link_lineage(objects)
    >>> np.unique(lineage.labels).tolist(), lineage.tracks["last_frame"].tolist()
    ([0, 1], [2])
    """

    labels: Any
    tracks: "pd.DataFrame"
    geometry: Geometry | None = field(default=None, repr=False)

    def export(self, path: PathLike) -> None:
        """Write the lineage in the format that the ending names.

        Parameters
        ----------
        path : str or path-like
            A name that ends in ``.ctc`` or ``_RES`` gives a folder in the Cell Tracking
            Challenge's layout. ``.geff`` gives a GEFF with the labels inside it, and
            ``.tracks.csv`` the table. ``.tif``, ``.nii.gz`` and ``.ome.zarr`` give the labels,
            with the mothers in their metadata. `read_lineage` reads all but the table.

        Raises
        ------
        InputError
            If the path is a folder that no earlier export made, or the parents are no lineage.

        Examples
        --------
        >>> import os, tempfile
        >>> import numpy as np
        >>> import napari_egsis as egsis
        >>> objects = np.zeros((2, 16, 16), int)
        >>> objects[:, 4:10, 4:10] = 1
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     egsis.link_lineage(objects).export(f"{folder}/01_RES")
        ...     print(sorted(os.listdir(f"{folder}/01_RES")))
        ['mask000.tif', 'mask001.tif', 'res_track.txt']
        """
        kind, notes = format_for(path := Path(path)), []
        if kind.ending_of(path).endswith(".csv"):
            write_csv(path, self.tracks)
        elif kind == CTC:
            notes = write_ctc(path, tracked_of(self))
        elif kind == GEFF:
            from napari_egsis.io.lineage.geff_writer import write_geff  # Zarr is slow to load.

            notes = write_geff(path, tracked_of(self))
        elif kind.mask:
            tracked = tracked_of(self)
            record = {"role": "kept"} | predecessors_entry(tracked.mothers)
            record |= {KEY: runs_of(tracked.class_names)} if tracked.class_names else {}
            write_labels(path, tracked.labels.mapped(partial(widened, path), record=record))
        else:
            raise InputError(
                f"{path.name} cannot hold a lineage. Use .ctc, .geff, .tracks.csv or .tif."
            )
        for note in notes:
            warnings.warn(note, stacklevel=2)


def tracked_of(lineage: Lineage) -> Tracked:
    """The labels with the mothers and the classes that the table has now."""
    labels, tracks = as_arraylike(lineage.labels), lineage.tracks
    if len(labels.shape) not in (3, 4) or 0 in labels.shape:
        raise InputError(f"Labels of shape {labels.shape} are no time-lapse, which is TYX or TZYX.")
    if not {"id", "parent"} <= set(tracks):
        raise InputError("The table of tracks needs the columns id and parent.")
    ids, parents = tracks["id"].tolist(), tracks["parent"].fillna(0).tolist()
    rows: dict[int, int] = {}
    for row, number in enumerate(ids):
        if rows.setdefault(number, row) != row:
            raise InputError(f"Rows {rows[number]} and {row} of the tracks have the id {number}.")
    for row, parent in enumerate(parents):
        if parent and parent not in rows:
            raise InputError(
                f"Row {row} gives the track {ids[row]} the unknown parent {parent}. Name a track "
                "that has a row, or 0 for none."
            )
    source = Source.of(labels, "TYX" if len(labels.shape) == 3 else "TZYX")
    if own := lineage.geometry:
        source = replace(source, geometry=own.with_axes(own[name] for name in source.names))
    mothers = {int(n): int(parent) for n, parent in zip(ids, parents, strict=True) if parent}
    return Tracked(source, mothers, dict(zip(ids, tracks.get("class", ()), strict=False)))


def read_lineage(path: PathLike) -> Lineage:
    """Read the tracks of a time-lapse that another program or `Lineage.export` has written.

    Parameters
    ----------
    path : str or path-like
        A folder in the Cell Tracking Challenge's layout, or its ``res_track.txt`` or
        ``man_track.txt``; a GEFF that has related labels; or a label file of napari-egsis.

    Returns
    -------
    lineage : Lineage
        A track's only child continues it under its id, as the Challenge writes a gap that way.
        The tracks are measured in the file's units. Large labels are lazy.

    Raises
    ------
    InputError
        If the file is no lineage, or disagrees with its labels. The message names the row or the
        node that has a cycle, an unknown parent, a repeated id or two parents.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> import pandas as pd
    >>> import napari_egsis as egsis
    >>> labels = np.zeros((2, 8, 8), int)
    >>> labels[0, 2:6, 2:6], labels[1, :3, 2:6], labels[1, 5:, 2:6] = 1, 2, 3
    >>> tracks = pd.DataFrame({"id": [1, 2, 3], "parent": [0, 1, 1]})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     egsis.Lineage(labels, tracks).export(f"{folder}/01_RES")
    ...     lineage = egsis.read_lineage(f"{folder}/01_RES")
    >>> lineage.tracks[["id", "first_frame", "last_frame", "parent"]]
       id  first_frame  last_frame  parent
    0   1            0           0       0
    1   2            1           1       1
    2   3            1           1       1
    """
    from napari_egsis.measuring.tracks import track_table  # Slow to load.

    found = find_lineage(path := Path(path))
    tracked = read_tracked(found) if found else _read_result(path)
    for note in tracked.notes:
        warnings.warn(f"{path.name}: {note}", stacklevel=2)
    source, names = tracked.labels, tracked.class_names or None
    table = object_table(source.levels[0], source, class_names=names, intensities=False, basic=True)
    if "frame" not in table:  # There is only one.
        table["frame"] = 0
    table["predecessor"] = [tracked.mothers.get(number, 0) for number in table["id"].tolist()]
    return Lineage(source.levels[0], track_table(table), source.geometry)


def _read_result(path: Path) -> Tracked:
    if path.is_dir() and not is_zarr(path):
        raise InputError(f"{path} holds no res_track.txt, man_track.txt or GEFF.")
    source = open_source(path, None, "a lineage").without_channels().arranged()
    if source.record.get("role") not in ("kept", "objects") or "T" not in source.names:
        raise InputError(
            f"{path} holds no lineage. To find one in the labels of a time-lapse, use link_lineage."
        )
    names = names_in(source.record.get(KEY, {}))
    with reading(path, "a lineage"):
        presence = presence_in(Tracked(source).frames())
        mothers, notes = whole_divisions(predecessors_in(source.record), presence, names)
    return Tracked(source, mothers, names, tuple(notes))
