"""The example in docs/architecture.md is a step for the window, the command and Python."""

import re
from pathlib import Path

import numpy as np
import pytest
from skimage.morphology import erosion

import napari_egsis as egsis
from napari_egsis.engine.warmup import warm_up
from napari_egsis.io.tables import read_csv
from napari_egsis.project.job import JOBS
from tests.plugin.bench import Bench
from tests.plugin.crowd import CENTRES, crowd, dabs
from tests.support import save
from tests.workflows.test_agreement import command, labels_in


@pytest.fixture(autouse=True)
def _rims():
    warm_up()
    page = (Path(__file__).parents[2] / "docs/architecture.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], {"__name__": __name__})
    yield
    del JOBS["rims"]


def check(rims, nuclei):
    assert rims.any()
    assert np.array_equal(rims, nuclei * (erosion(nuclei, np.ones((5, 5))) != nuclei))


def test_in_python_and_the_command_also_on_images_that_were_never_opened(tmp_path):
    for number, name in enumerate("ab"):
        save(tmp_path / "plate" / f"{name}.tif", crowd(number))
    project = egsis.open_project()
    project.open_folder(tmp_path / "plate")
    nuclei = project.objects("a")
    nuclei.choose(job="classify", objects=True)
    nuclei.paint(dabs())
    project.add_set("rims")
    rims = project.objects("a", "rims")
    rims.choose(job="rims")
    project.relate("rims", "objects")
    check(rims.labels, nuclei.labels)
    nuclei.delete(int(nuclei.labels[CENTRES[2]]))
    check(rims.labels, nuclei.labels)
    project.save(tmp_path / "work.egsis")
    command("run", tmp_path / "work.egsis", "-o", out := tmp_path / "out", "--format", "tif")
    for name in ("a.tif", "b.tif"):
        check(labels_in(out / "rims" / name), labels_in(out / name))
    tables = read_csv(out / "objects.csv"), read_csv(out / "rims/objects.csv")
    assert (
        tables[1][["image", "parent"]].to_numpy().tolist()
        == tables[0][["image", "id"]].to_numpy().tolist()
    )
    assert set(tables[1]["class"]) == {"rims"}


def test_in_the_window():
    bench = Bench()
    bench.start(crowd(), dabs(), {"job": "find"})
    nuclei = bench.kept.data.copy()
    bench.do(bench.controller.add_set, "rims")
    bench.choose(job="rims")
    bench.do(lambda: bench.controller.set_options(parent="objects"))
    check(bench.kept.data, nuclei)
