"""A lineage goes into the window and out of it."""

import numpy as np

from napari_egsis.workflows.lineage import read_lineage
from tests.lineages import MOTHERS, labels, lineage, mothers_in, write_truth


def test_tracks_are_imported_and_exported(bench, tmp_path):
    bench.start((labels() > 0) * np.uint8(99), axis_labels=("t", "y", "x"))
    take, workspace = bench.controller.proofreading.import_from, bench.controller.workspace
    bench.do(take, write_truth(tmp_path / "bad", "1 0 0 7") / "man_track.txt")
    assert "Row 1 gives the track 1 the unknown parent 7" in bench.problem
    for name in ("a.ctc/res_track.txt", "a.geff", "a.tif"):
        lineage().export(tmp_path / name.split("/")[0])
        bench.do(take, tmp_path / name)
        assert workspace.present.objects.predecessors == MOTHERS
        np.testing.assert_array_equal(bench.kept.data, labels())
    bench.do(bench.controller.session.exporting.image, tmp_path / "b.ctc")
    assert mothers_in(read_lineage(tmp_path / "b.ctc").tracks) == MOTHERS
