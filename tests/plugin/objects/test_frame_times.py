"""Uneven frame times reach the dock's table, also from a region and from a saved project."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile

from napari_egsis.io.formats.endings import open_source
from napari_egsis.plugin.contributions.writers import write_ids
from napari_egsis.plugin.objects.controller import ObjectsController
from napari_egsis.plugin.workspace.choosing import go_to
from napari_egsis.project.edits.objects import with_objects
from tests.io.formats.tiff_files import numbered, times_of
from tests.plugin.bench import Bench

TIMES = [0, 2, 30, 31, 600]


@pytest.mark.parametrize("reader", ["napari", "ours"])
@pytest.mark.parametrize(("start", "stop"), [(0, 5), (1, 4), (2, 3)])
def test_frames_have_their_times(bench, tmp_path, reader, start, stop):
    path, metadata = tmp_path / "a.ome.tif", {"axes": "TYX", "Plane": {"DeltaT": TIMES}}
    tifffile.imwrite(path, numbered(5, 20, 30), metadata=metadata | {"PhysicalSizeX": 0.5})
    if reader == "ours":
        bench.open(path)
    else:
        bench.do(go_to, bench.workspace, *bench.viewer.open(path, plugin="napari"))
    workspace = bench.workspace
    grid = replace(workspace.present.grid, window=((start, stop), (4, 20), (8, 30)))
    objects = np.zeros(grid.shape, np.uint16)
    objects[:, 2:6, 2:6] = 7
    bench.do(workspace.add, with_objects(workspace.blank(workspace.axes, grid), objects))
    for one in (bench, Bench.opening(bench.save(tmp_path / "a.egsis"))):
        table = ObjectsController(one.viewer, one.clock)
        one.do(lambda: None)
        assert table.table["time_seconds"].tolist() == TIMES[start:stop]
    if stop - start == 1:  # A lone frame's labels have no axis of time.
        return
    data, options, _ = bench.seeds.as_layer_data_tuple()
    write_ids(str(tmp_path / "seeds.tif"), data, options)
    assert times_of(open_source(tmp_path / "seeds.tif")) == pytest.approx(TIMES[start:stop])
