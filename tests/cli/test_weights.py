import io
import sys

import numpy as np
import pandas as pd
import pytest
import tifffile

import napari_egsis as egsis
from tests.engine.sam import stand_in
from tests.hub import FIRST, SECOND, tiny_dinov2
from tests.support import disc, iou, read_labels, read_record, save

DEEP = ("--features", "dinov2", "--model", "lab/tiny")
SEGMENT = ("segment", "set/images/a.png", "set/seeds/a.png", "-o", "a.tif")


def test_a_script_is_told_the_size_once_and_goes_on(run, hub, dataset):
    status, out, err = run("batch", dataset, "-o", "out", *DEEP)
    assert (status, err.count("1 MB"), "Download them?" in err) == (0, 1, False)
    assert out.startswith("3 written")
    assert read_record("out/a.tif")["weights"] == {"model": f"lab/tiny@{FIRST}"}
    assert "MB" not in run(*SEGMENT, *DEEP).err


@pytest.mark.parametrize(("answer", "status"), [("n", 1), ("", 0)])
def test_a_terminal_is_asked(run, hub, dataset, monkeypatch, tmp_path, answer, status):
    monkeypatch.setattr(sys, "stdin", io.StringIO(f"{answer}\n"))
    for stream in (sys.stdin, sys.stderr):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    outcome = run(*SEGMENT, *DEEP)
    assert (outcome.status, (tmp_path / "a.tif").exists()) == (status, not status)
    assert "a download of 1 MB" in outcome.err
    assert any(request.startswith("GET") for request in hub.requests) != status


def test_resuming_notices_other_weights_and_missing_ones_harm_nothing(run, dataset, tmp_path):
    command = ("batch", dataset, "-o", "out", *DEEP[:3], tiny_dinov2(tmp_path / "model"))
    run(*command)
    assert run(*command).out.startswith("0 written, 3 up to date")
    tiny_dinov2(tmp_path / "model", seed=1)
    assert run(*command).out.startswith("3 written")
    (tmp_path / "model" / "model.safetensors").unlink()
    status, _, err = run(*command)
    assert (status, err.count("lacks the weights")) == (1, 1)
    assert len(list(tmp_path.glob("out/*.tif"))) == 3


def test_a_sweep_records_each_revision(run, hub, dataset, tmp_path):
    hub.commits[SECOND] = hub.commits[FIRST]
    files = ("--csv", "a.csv", "--report", "a.html")
    grid = f"model=lab/tiny@{FIRST},lab/tiny"
    assert run("sweep", dataset, *DEEP[:2], "--vary", grid, *files).status == 0
    assert pd.read_csv("a.csv")["model_revision"].tolist() == [FIRST] * 3 + [SECOND] * 3
    assert f"{FIRST}, {SECOND}" in (tmp_path / "a.html").read_text()


def test_a_result_from_before_there_was_a_prior_is_up_to_date(run, dataset, tmp_path):
    run("batch", dataset, "-o", "out")
    with tifffile.TiffFile("out/a.tif") as file:
        labels, metadata = file.asarray(), file.shaped_metadata[0]
    for added in ("prior", "prior_model"):
        del metadata["egsis"]["settings"][added]
    tifffile.imwrite("out/a.tif", labels, metadata=metadata)
    assert run("batch", dataset, "-o", "out").out.startswith("0 written, 3 up to date")


def test_the_priors_weights_without_the_prior_are_refused(run, dataset):
    assert "Add --prior sam2" in run(*SEGMENT, "--prior-model", "lab/tiny").err


def test_a_settings_file_carries_the_prior_to_the_command(run, hub, dataset):
    settings = egsis.Settings(prior="sam2", prior_model="lab/tiny@v9")
    egsis.write_settings("settings.json", settings)
    assert egsis.read_settings("settings.json") == settings
    assert "SAM 2.1 model 'lab/tiny@v9'" in run(*SEGMENT, "--settings", "settings.json").err


@pytest.mark.parametrize("seeds", ["seeds", "rect"])
def test_with_the_prior_a_dab_or_a_box_is_enough(run, scene, monkeypatch, tmp_path, seeds):
    pytest.importorskip("transformers", reason="The 'deep' extra is not installed.")
    stand_in.install(monkeypatch)
    dab = disc(scene.seeds.shape, (30, 32), 2.5) * np.uint8(2)
    box = np.pad(np.full((44, 44), 128, np.uint8), ((8, 8), (10, 26)))
    files = [
        save(tmp_path / "set" / folder / "a.png", array)
        for folder, array in (
            ("images", scene.image[..., 0]),
            (seeds, box if seeds == "rect" else dab),
            ("truth", (scene.truth == 2) * np.uint8(255)),
        )
    ]
    flags = ["--box"] * (seeds == "rect")
    assert run("segment", *files[:2], "-o", "a.tif", "--prior", "sam2", *flags).status == 0
    assert iou(read_labels("a.tif"), scene.truth) > 0.95
    assert read_record("a.tif")["weights"]["prior_model"].startswith("facebook/sam2.1-hiera-tiny@")
    outputs = ("--csv", "a.csv", "--report", "a.html")
    outcome = run("evaluate", "set", "--prior", "sam2", "--clicks", *outputs)
    assert outcome.status == 0, outcome.err
    row = pd.read_csv("a.csv").iloc[0]
    assert row["iou"] > 0.95 > 0.6 > row["floor_iou"]
    assert row["clicks_0.90"] == 1
    assert row["prior_model_revision"] in (tmp_path / "a.html").read_text()
