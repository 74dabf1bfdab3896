"""The commands import a lineage, and export it in the other format."""

import numpy as np
import tifffile

from napari_egsis.workflows.lineage import read_lineage
from tests.lineages import mothers_in, write_truth


def test_ground_truth_becomes_a_project_and_then_geff(run, tmp_path):
    truth = read_lineage(write_truth(tmp_path / "01_GT/TRA"))
    tifffile.imwrite(tmp_path / "01.tif", 50 * truth.labels, imagej=True, metadata={"axes": "TYX"})
    outcome = run("import", "01_GT/TRA/man_track.txt", "--images", "01.tif", "-o", "a.egsis")
    assert "Imported 3 tracks, with 1 division" in outcome.out, outcome.err
    outcome = run("run", "a.egsis", "-o", "out", "--outlines", "a.geff")
    for path in ("a.geff", *(tmp_path / "out").glob("*.ome.zarr")):
        np.testing.assert_array_equal((back := read_lineage(path)).labels, truth.labels)
        assert mothers_in(back.tracks) == {2: 1, 3: 1}
