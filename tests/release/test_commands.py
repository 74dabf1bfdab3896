"""Each command and flag that release 0.1.0 documents, through the installed entry point."""

import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

import napari_egsis as egsis
from tests.release.readers import record
from tests.support import as_trimap, ball_scene, disc_scene, iou, link, save, write_grabcut

IMAGE, LASSO, RECT = (f"grabcut/{folder}/disc.bmp" for folder in ("data", "lasso", "rect"))


@pytest.fixture(autouse=True)
def _grabcut(tmp_path):
    """The commands run beside a data set in GrabCut's layout."""
    write_grabcut(tmp_path / "grabcut")
    save(tmp_path / RECT, np.pad(np.full((48, 48), 128, np.uint8), [(6, 6), (8, 24)]))


@pytest.fixture
def mirror(monkeypatch, tmp_path):
    """The address of a server of `tmp_path`."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    "command", ["segment", "batch", "fit", "predict", "evaluate", "sweep", "fetch"]
)
def test_each_command_has_help(run, command):
    assert command in run("--help")
    assert "Usage" in run(f"{command} --help")


def test_the_version(run):
    assert run("--version").strip() == version("napari-egsis")


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems always have a display.")
def test_the_bare_command_is_the_viewer(run, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    assert "viewer needs" in run("", status=1)


@pytest.mark.parametrize("seeds", [LASSO, f"{LASSO} --seeds-as trimap", f"{RECT} --box"])
def test_segment(run, scene, seeds):
    run(f"segment {IMAGE} {seeds} -o disc.png")
    assert iou(Image.open("disc.png"), scene.truth) > 0.95


def test_seeds_that_resemble_a_trimap_are_read_as_ids(run, scene):
    save(Path("ids.png"), np.array([0, 64, 128], np.uint8)[scene.seeds])
    run(f"segment {IMAGE} ids.png --output out.tif --seeds-as ids")
    assert iou(tifffile.imread("out.tif") // 64, scene.truth) > 0.95


def test_spacing_and_the_channel_axis(run):
    image, seeds, truth = (array[::2] for array in ball_scene())
    tifffile.imwrite("volume.tif", np.array([image, 1 - image]))
    tifffile.imwrite("seeds.tif", seeds)
    run("segment volume.tif seeds.tif -o out.tif --spacing 2,1,1 --channel-axis 0")
    assert iou(tifffile.imread("out.tif"), truth) > 0.9
    assert (record("out.tif")["spacing"], record("out.tif")["channel_axis"]) == ([2, 1, 1], 0)


def test_each_setting_is_a_flag(run, scene):
    chosen = {
        "method": "refined",
        "features": "gabor",
        "reach": "image",
        "superpixels": 400,
        "compactness": 12.5,
        "sigma": 0.5,
        "neighbors": 4,
        "competition": 0.25,
        "steps": 50,
        "model": "weights",
    }
    flags = " ".join(f"--{name} {value}" for name, value in chosen.items())
    for flag, refine in (("--refine", True), ("--no-refine", False)):
        run(f"segment {IMAGE} {LASSO} -o out.tif {flags} {flag}")
        assert record("out.tif")["settings"].items() >= (chosen | {"refine": refine}).items()
        settings = egsis.Settings(**chosen, refine=refine)
        expected = egsis.segment(scene.image, scene.seeds, settings=settings)
        np.testing.assert_array_equal(tifffile.imread("out.tif"), expected)


@pytest.mark.parametrize("start", ["--preset thesis", "--method thesis", "--settings s.json"])
def test_flags_change_a_preset_or_a_file(run, scene, start):
    egsis.write_settings("s.json", egsis.Settings.thesis())
    run(f"segment {IMAGE} {LASSO} -o out.tif {start} --superpixels 30")
    expected = egsis.segment(scene.image, scene.seeds, settings=egsis.Settings.thesis(30))
    np.testing.assert_array_equal(tifffile.imread("out.tif"), expected)


def test_batch_names_a_failure_and_resumes(run, scene):
    save(Path("grabcut/lasso/late.bmp"), as_trimap(scene.seeds))
    assert "late" in run("batch grabcut -o results --workers 1", status=1)
    assert iou(tifffile.imread("results/disc.tif"), scene.truth) > 0.95
    save(Path("grabcut/data/late.bmp"), disc_scene(1).image)
    assert "1 written, 1 up to date" in run("batch grabcut -o results")
    assert iou(tifffile.imread("results/late.tif"), scene.truth) > 0.95


def test_batch_from_boxes(run, scene):
    run("batch grabcut --output boxes --seeds rect")
    assert record("boxes/disc.tif")["box"] is True
    assert iou(tifffile.imread("boxes/disc.tif"), scene.truth) > 0.95


def test_each_command_for_many_cases_runs_on_a_cluster(run, cluster, scene):
    scheduler = f"--scheduler {cluster.scheduler_address}"
    run(f"batch grabcut -o results {scheduler}")
    assert iou(tifffile.imread("results/disc.tif"), scene.truth) > 0.95
    for command in ("evaluate grabcut", "sweep grabcut --vary sigma=1"):
        run(f"{command} --csv cases.csv {scheduler}")
        assert pd.read_csv("cases.csv")["iou"].item() > 0.95
    assert cluster.scheduler.n_tasks == 3


def test_evaluate(run, scene):
    flags = "--seeds lasso --truth-background 0 --clicks --workers 1"
    printed = run(f"evaluate grabcut --csv cases.csv --report report.html {flags}")
    row = pd.read_csv("cases.csv").iloc[0]
    found = egsis.score(egsis.segment(scene.image, scene.seeds), scene.truth, seeds=scene.seeds)
    for name in ("precision", "recall", "f1", "iou", "boundary_f", "hd95", "band_error"):
        assert row[name] == pytest.approx(getattr(found, name))
    assert row["floor_iou"] == pytest.approx(iou(egsis.nearest_seed(scene.seeds), scene.truth))
    assert (row["case"], row["clicks_0.90"]) == ("disc", 2)
    for text in (printed, Path("report.html").read_text("utf-8")):
        assert f"{row['floor_iou']:.4f}" in text


def test_sweep(run, scene):
    truth = (scene.truth == 2) * np.uint8(255)
    truth[:5] = 128
    save(Path("grabcut/segmentation/disc.bmp"), truth)
    grid = "--vary superpixels=50,100 --vary features=gabor,comatrix"
    run(f"sweep grabcut --preset thesis --mixed foreground --csv t.csv --report t.html {grid}")
    table = pd.read_csv("t.csv")
    assert len(table) == 4
    for row in table.itertuples():
        settings = egsis.Settings.thesis(row.superpixels, row.features)
        labels = egsis.segment(scene.image, scene.seeds, settings=settings)
        assert row.iou == pytest.approx(iou(labels, (truth > 0) + 1))
    assert "superpixels=100, features=gabor" in Path("t.html").read_text("utf-8")


@pytest.mark.parametrize("folder", ["copy", ""])
def test_fetch_names_what_a_mirror_lacks(run, mirror, monkeypatch, tmp_path, folder):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert f"could not be fetched from {mirror}" in run(f"fetch {folder} --url {mirror}/", status=1)


def test_fetch_copies_a_mirror_and_prints_its_folder(run, mirror, data):
    link(Path("mirrored"), data / "grabcut")
    assert "copy" in run(f"fetch copy --url {mirror}/mirrored/").splitlines()
    llama = "data/llama.bmp"
    assert Path("copy", llama).read_bytes() == (data / "grabcut" / llama).read_bytes()
