"""Seeds that the dock saved are refused on another image, by the commands and by the dock."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from napari.layers import Layer
from napari.layers._layer_actions import _duplicate_layer

from napari_egsis.errors import InputError
from napari_egsis.io.cases import Case, load_inputs
from napari_egsis.io.formats.endings import open_source, write_labels
from napari_egsis.plugin.contributions.reader import read_case
from napari_egsis.plugin.contributions.writers import write_ids
from napari_egsis.plugin.workspace.choosing import new_seeds
from napari_egsis.plugin.workspace.importing import import_seeds
from tests.cli.conftest import run  # noqa: F401
from tests.plugin.bench import Bench
from tests.plugin.segment.test_classifying import WELLS, paint
from tests.support import save, write_ome_zarr

OWN, OTHER = WELLS["a"], WELLS["b"]
REFUSAL = "painted on another image"


def export(layer, path):
    write_ids(str(path), *layer.as_layer_data_tuple()[:2])
    return path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def said(outcome):
    return outcome.status, REFUSAL in " ".join(outcome.err.split())


@pytest.mark.parametrize("recorded", [True, False], ids=["this release", "the one before"])
def test_predict_refuses_the_strokes_on_a_new_plate(bench, run, tmp_path, recorded):  # noqa: F811
    plate, out = tmp_path / "plate", tmp_path / "out"
    save(plate / "a.tif", OWN.image)
    save(plate / "b.tif", OTHER.image)
    bench.open_plate(plate)
    bench.do(bench.workspace.choose, "parting", lambda a: replace(a, as_objects=True))
    paint(bench, OWN.seeds)
    bench.do(bench.controller.applying.apply_to_all, out)
    command = [
        "predict",
        out / "results.classifier",
        plate,
        "-o",
        out,
        "--seeds",
        out / "corrections",
    ]
    command += ["--table", out / "objects.csv"]
    if not recorded:
        seeds = open_source(out / "corrections/a.tif")
        del seeds.record["image"]
        write_labels(seeds.path, seeds)
        assert run(*command).status == 0
    shutil.move(plate, tmp_path / "moved")
    save(plate / "a.tif", WELLS["c"].image)
    save(plate / "b.tif", WELLS["d"].image)
    before = contents(out)
    assert said(run(*command)) == (1, True)
    assert contents(out) == before
    assert said(run(*command[:2], "moved", "-o", "new", "--seeds", "out/corrections")) == (0, False)


def test_every_command_and_a_case_refuse_them(bench, run, tmp_path):  # noqa: F811
    bench.start(OWN.image, OWN.seeds)
    seeds = export(bench.seeds, tmp_path / "set/seeds/a.tif")
    image = save(tmp_path / "set/images/a.tif", OTHER.image)
    save(tmp_path / "set/truth/a.tif", OTHER.truth)
    assert said(run("segment", image, seeds, "-o", "out.tif")) == (1, True)
    assert said(run("batch", "set", "-o", "out")) == (1, True)
    assert said(run("fit", "set", "-o", "c")) == (1, True)
    assert said(run("evaluate", "set")) == (1, True)
    with pytest.raises(InputError, match=REFUSAL):
        read_case(image)
    save(image, OWN.image.astype(np.float32))
    assert said(run("fit", "set", "-o", "c")) == (0, False)


@pytest.mark.parametrize("ending", ["ome.tif", "ome.zarr", "nii.gz"])
def test_a_region_of_a_coarser_level_records_its_image(bench, tmp_path, ending):
    own, other = (tmp_path / f"{name}.zarr" for name in ("own", "other"))
    for path, well in ((own, OWN), (other, OTHER)):
        write_ome_zarr(path, well.image, "yx")
    bench.open(own)
    axes = bench.workspace.axes
    bench.do(new_seeds, bench.workspace, axes, replace(axes.whole(1), window=((8, 40), (4, 50))))
    bench.paint(bench.seeds, np.s_[3, 5:9], 2)
    seeds = export(bench.seeds, tmp_path / f"seeds.{ending}")
    assert load_inputs(Case("own", own, seeds)).seeds.shape == (32, 46)
    with pytest.raises(InputError, match=REFUSAL):
        load_inputs(Case("other", other, seeds))


def test_opened_seeds_wait_for_their_own_image(bench, tmp_path):
    bench.start(OWN.image, OWN.seeds)
    layer = Layer.create(*read_case(export(bench.seeds, tmp_path / "first.tif"))[0])
    later = Bench()
    later.start(OTHER.image)
    later.open(export(layer, tmp_path / "again.tif"))
    assert REFUSAL in later.workspace.problems.text
    opened = later.viewer.layers["again"]
    with pytest.raises(InputError, match=REFUSAL):
        import_seeds(later.workspace, opened)
    assert not later.workspace.present.is_marked

    later.viewer.layers.selection.active = opened
    later.do(_duplicate_layer, later.viewer.layers)
    later.do(import_seeds, later.workspace, later.viewer.layers["again copy"])
    assert np.array_equal(later.seeds.data, OWN.seeds)
    later.do(later.viewer.add_image, OWN.image)
    assert later.seeds is opened
    assert np.array_equal(later.workspace.axes.layer.data, OWN.image)
