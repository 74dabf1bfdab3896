"""Images of many tiles: lazy, interrupted, and on a cluster."""

import os
import signal

import numpy as np
import pytest
import tifffile
import zarr

import napari_egsis as egsis
from napari_egsis.batch.workers import Workers
from napari_egsis.engine.classifier.classifier import model_of
from napari_egsis.io.folders.listing import list_images
from napari_egsis.io.formats.endings import open_source
from napari_egsis.io.source import chunks
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.workflows.applying.run import plan, write_predictions
from tests.wells import well

FIRST, WIDE = well(0), well(1, (250, 380), 20)


@pytest.fixture(scope="module")
def classifier():
    return egsis.fit([FIRST.image], [FIRST.seeds])


@pytest.fixture
def slide(tmp_path, monkeypatch):
    """A lazy TIFF in strips, of six tiles."""
    monkeypatch.setattr(
        "napari_egsis.engine.classifier.features.resampled._PLANE_TILE", (1, 128, 128)
    )
    monkeypatch.setattr("napari_egsis.io.source.image.IN_MEMORY_BYTES", 1000)
    tifffile.imwrite(tmp_path / "slide.tif", WIDE.image, compression="zlib", rowsperstrip=16)
    return tmp_path / "slide.tif"


def predict(classifier, path, watch=lambda *_: None, workers=None, seeds=None):
    """The row, and how many tiles were computed."""
    tiles = []

    def stage(title, _count):
        def done(row):
            tiles.extend([row] * (title == "Tiles"))
            watch(len(tiles))

        return done

    inputs = list_images(path).inputs
    tasks = plan(model_of(classifier), inputs, path.parent / "out", None, Overrides(), seeds)
    return write_predictions(tasks, workers or Workers(), stage)[0], len(tiles)


def result_of(path):
    assert [entry.name for entry in (path.parent / "out").iterdir()] == ["slide.ome.zarr"]
    return np.asarray(open_source(path.parent / "out" / "slide.ome.zarr").levels[0])


def stop_after_two(tiles):
    if tiles == 2:
        raise KeyboardInterrupt


def test_a_stopped_run_leaves_nothing_that_opens_and_resumes(classifier, slide):
    with pytest.raises(KeyboardInterrupt):
        predict(classifier, slide, stop_after_two)
    (left,) = (slide.parent / "out").iterdir()
    assert left.name == "slide.ome.zarr.unfinished"
    with pytest.raises(egsis.InputError):
        open_source(left)
    row, tiles = predict(classifier, slide)
    assert (row["outcome"], tiles) == ("written", 4)
    assert np.array_equal(result_of(slide), classifier.predict(WIDE.image))
    assert predict(classifier, slide) == ({"case": "slide", "outcome": "up to date"}, 0)


def test_tiles_of_another_classifier_are_not_used(classifier, slide):
    inverse = egsis.fit([FIRST.image], [np.array([0, 2, 1])[FIRST.seeds]])
    with pytest.raises(KeyboardInterrupt):
        predict(inverse, slide, stop_after_two)
    assert predict(classifier, slide)[1] == 6
    assert np.array_equal(result_of(slide), classifier.predict(WIDE.image))


def test_an_image_that_changes_meanwhile_gives_no_result(classifier, slide):
    def replace(tiles):
        if tiles == 6:
            tifffile.imwrite(slide, WIDE.image[::-1])

    assert "changed while" in predict(classifier, slide, replace)[0]["problem"]
    assert not (slide.parent / "out" / "slide.ome.zarr").exists()


def test_tiles_that_were_deleted_leave_no_hole(classifier, slide):
    with pytest.raises(KeyboardInterrupt):
        predict(classifier, slide, stop_after_two)
    next(slide.parent.glob("out/*/*/c/*/*")).unlink()
    assert "have been deleted" in predict(classifier, slide)[0]["problem"]
    assert predict(classifier, slide)[1] == 6


def test_a_damaged_chunk_is_named(classifier, slide):
    path = slide.with_name("broken.zarr")
    zarr.create_array(path, data=WIDE.image, chunks=(64, 64))
    (path / "c" / "2" / "2").write_bytes(b"damaged")
    assert "broken.zarr cannot be read" in predict(classifier, path)[0]["problem"]


def test_strips_are_decoded_once_for_all_their_tiles(classifier, slide, monkeypatch):
    reads, read = [], chunks.FileChunkCache._read
    monkeypatch.setattr(chunks.FileChunkCache, "_read", lambda *a: reads.append(1) or read(*a))
    assert predict(classifier, slide)[1] > len(reads) == 1


def test_lazy_seeds_correct_tiles(classifier, slide):
    seeds = np.zeros(WIDE.seeds.shape, np.uint8)
    seeds[WIDE.centres[0][0], :] = 1
    tifffile.imwrite(slide.with_name("seeds.tif"), seeds, compression="zlib")
    predict(classifier, slide, seeds=slide.with_name("seeds.tif"))
    assert np.array_equal(result_of(slide), classifier.predict(WIDE.image, seeds))


@pytest.mark.usefixtures("local_disk")
def test_a_second_run_into_the_same_place_is_refused(classifier, slide):
    def rival(tiles):
        if tiles == 1:
            with pytest.raises(egsis.InputError, match="Another run is writing"):
                predict(classifier, slide)

    assert predict(classifier, slide, rival)[0]["outcome"] == "written"


@pytest.mark.skipif(os.name != "posix", reason="It needs signals.")
def test_a_cluster_finishes_although_a_worker_is_killed(classifier, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr("napari_egsis.batch.cluster._POLL_SECONDS", 0.01)
    image, killed = np.tile(WIDE.image, (9, 8)), []
    zarr.create_array(tmp_path / "slide.zarr", data=image, chunks=(256, 256))
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, protocol="tcp", **options) as cluster:

        def kill(tiles):
            if tiles == 1 and not killed:
                killed.append(cluster.workers[0].pid)
                os.kill(killed[0], signal.SIGKILL)

        workers = Workers(scheduler=cluster.scheduler_address)
        row, tiles = predict(classifier, tmp_path / "slide.zarr", kill, workers)
    assert (row["outcome"], tiles, len(killed)) == ("written", 9, 1)
    assert np.array_equal(result_of(tmp_path / "slide.zarr"), classifier.predict(image))
