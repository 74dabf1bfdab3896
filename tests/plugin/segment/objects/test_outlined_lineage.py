"""The window records the mothers of outlined cells, before Keep and after it."""

import numpy as np

import napari_egsis as egsis
from napari_egsis.engine.progress import silent
from napari_egsis.project.storage import files
from napari_egsis.workflows.exports.contents import as_kept
from tests.films import dabs, family


def test_an_outline_has_its_lineage_in_a_saved_project_and_when_it_is_kept(bench, tmp_path):
    images, truth = family(frames=7)
    seeds = np.zeros_like(truth)
    seeds[0] = dabs(truth[0], 2)
    bench.start(images, seeds, axis_labels=("t", "y", "x"))
    files.save_project(path := tmp_path / "film.egsis", bench.workspace.project.snapshot(), silent)
    reopened = as_kept(files.read_project(path).present).objects
    bench.do(bench.controller.keep)
    expected = np.maximum(egsis.track(images, seeds), 1) - 1
    for objects in (reopened, bench.workspace.present.objects):
        assert objects.predecessors == {2: 1, 3: 1}
        np.testing.assert_array_equal(objects.accepted.read(), expected)
