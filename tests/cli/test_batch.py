import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import napari_egsis as egsis
from tests.support import (
    STORED,
    disc_scene,
    read_labels,
    read_record,
    save,
    write_dataset,
    write_labels,
)


def assert_results(folder, names):
    assert sorted(path.name for path in folder.iterdir()) == [f"{name}.tif" for name in names]
    for n, name in enumerate(names):
        expected = egsis.segment(*disc_scene(n)[:2])
        np.testing.assert_array_equal(read_labels(folder / f"{name}.tif"), expected)


def test_a_second_run_does_only_what_changed(run, dataset, scene, tmp_path):
    def batch(*flags):
        return run("batch", dataset, "-o", "out", *flags).out

    shutil.rmtree(dataset / "truth")
    assert "3 written, 0 up to date" in batch()
    assert_results(tmp_path / "out", "abc")
    (dataset / "images" / "c.png").touch()
    assert "0 written, 3 up to date" in batch()
    save(dataset / "seeds" / "a.png", np.roll(scene.seeds, 1))
    (tmp_path / "out" / "b.tif").write_bytes((tmp_path / "out" / "b.tif").read_bytes()[:-20])
    assert "2 written, 1 up to date" in batch()
    assert "3 written, 0 up to date" in batch("--sigma", 2)


def test_a_bad_case_is_named_and_the_others_finish(run, dataset, tmp_path):
    (dataset / "images" / "c.png").write_text("not a picture")
    status, _, err = run("batch", dataset, "-o", "out", "--workers", 2)
    assert status == 1
    assert "Failed: c:" in err
    assert_results(tmp_path / "out", "ab")


def test_files_that_are_not_results_are_never_replaced(run, dataset, scene, tmp_path):
    assert "the data set's own folders" in run("batch", dataset, "-o", dataset / "truth").err
    save(tmp_path / "out" / "a.tif", scene.seeds)
    assert "not a result of this command" in run("batch", dataset, "-o", "out").err
    np.testing.assert_array_equal(read_labels("out/a.tif"), scene.seeds)


@pytest.mark.skipif(os.name != "posix", reason="It needs signals.")
@pytest.mark.parametrize(("stop", "workers"), [("SIGKILL", 2), ("SIGINT", 1)])
def test_a_stopped_run_is_resumed(run, tmp_path, stop, workers, local_disk):
    """Only a run that holds a lock may clear away the unfinished files of a killed one."""
    names = [f"{n:03}" for n in range(120)]
    write_dataset(tmp_path / "set", names, ("images", "seeds"))
    code = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from napari_egsis.cli.commands import main; main()"
    )
    command = [sys.executable, "-c", code, "batch", "set", "-o", "out", f"--workers={workers}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not list(tmp_path.glob("out/*.tif")):
            time.sleep(0.005)
        process.send_signal(getattr(signal, stop))
        assert "Traceback" not in process.communicate(timeout=60)[1]  # Workers hold the pipe too.
    done = len(list(tmp_path.glob("out/*.tif")))
    assert 0 < done < len(names)
    assert f"{len(names) - done} written, {done} up to date" in run("batch", "set", "-o", "out").out
    assert_results(tmp_path / "out", names)


def test_on_a_cluster(run, dataset, tmp_path):
    distributed = pytest.importorskip("distributed")
    (dataset / "images" / "c.png").write_text("not a picture")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **options) as cluster:
        status, _, err = run("batch", "set", "-o", "out", "--scheduler", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks == 3
    assert status == 1
    assert "Failed: c:" in err
    assert_results(tmp_path / "out", "ab")


@pytest.mark.parametrize("how", ["saved from napari", "changed in place"])
def test_a_corrected_result_is_kept(run, dataset, scene, tmp_path, how):
    run("batch", dataset, "-o", "out")
    record = read_record("out/a.tif") if how == "changed in place" else {"role": "result"}
    write_labels("out/a.tif", corrected := np.roll(scene.truth, 7), **record)
    status, out, _ = run("batch", dataset, "-o", "out", "--sigma", 2)
    assert (status, "2 written" in out, "changed, and kept: a." in out) == (0, 1, 1)
    np.testing.assert_array_equal(read_labels("out/a.tif"), corrected)


@pytest.mark.parametrize("fault", ["unreadable", "missing"])
def test_a_failed_case_leaves_no_result_that_looks_current(run, dataset, scene, tmp_path, fault):
    run("batch", dataset, "-o", "out")
    before, seeds = (tmp_path / "out" / "a.tif").read_bytes(), dataset / "seeds" / "a.png"
    seeds.unlink() if fault == "missing" else seeds.write_text("not a picture")
    assert run("batch", dataset, "-o", "out").status == 1
    assert not (tmp_path / "out" / "a.tif").exists()
    assert (tmp_path / "out" / "a.tif.outdated").read_bytes() == before
    save(seeds, scene.seeds)
    run("batch", dataset, "-o", "out")
    assert_results(tmp_path / "out", "abc")


@pytest.mark.parametrize("folder", ["segmentation", "Truth-2", "seeds-2", "data"])
def test_results_cannot_become_inputs(run, dataset, folder):
    assert "such a folder's name" in run("batch", dataset, "-o", dataset / folder).err
    assert not (dataset / folder).exists()


def test_a_result_is_not_scored_against_itself(run, dataset, tmp_path):
    run("batch", dataset, "-o", "out")
    shutil.rmtree(dataset / "truth")
    (tmp_path / "out").rename(dataset / "truth")
    assert run("evaluate", dataset).err.count("this case's own result") == 3


def test_a_result_of_the_last_release_is_renewed_unless_it_was_saved_by_hand(
    run, dataset, tmp_path
):
    (tmp_path / "out").mkdir()
    for name, stored in (("a", "result"), ("b", "layer")):
        shutil.copyfile(STORED / f"version-1-{stored}.tif", tmp_path / "out" / f"{name}.tif")
    assert (
        "2 written, 0 up to date, 0 failed.\n1 corrected" in run("batch", dataset, "-o", "out").out
    )


def test_help_and_names_survive_a_legacy_console(dataset):
    (dataset / "images" / "細胞.png").write_text("not a picture")
    code = "from napari_egsis.cli.commands import main; main()"
    for arguments, status, text in (
        (["sweep", "--help"], 0, b"--vary"),
        (
            ["batch", dataset, "-o", dataset / "out"],
            1,
            b"\\u7d30",
        ),
    ):
        done = subprocess.run(
            [sys.executable, "-c", code, *arguments],
            env=os.environ | {"PYTHONIOENCODING": "cp1252"},
            capture_output=True,
            check=False,
        )
        assert (done.returncode, b"Traceback" in done.stderr) == (status, False)
        assert text in done.stdout + done.stderr


def test_what_cannot_be_read_is_not_deleted(run, dataset, scene, tmp_path):
    save(tmp_path / "out" / "a.tif", scene.seeds, format="png")
    save(tmp_path / "out" / "b.tif" / "mine.png", scene.seeds)
    _, out, err = run("batch", dataset, "-o", "out")
    (spared,) = tmp_path.glob("out/a.tif.*.unreadable")
    assert ("2 written" in out, spared.name in err, "Failed: b" in err) == (True, True, True)
    np.testing.assert_array_equal(read_labels(spared), scene.seeds)
    assert (tmp_path / "out" / "b.tif" / "mine.png").exists()


def test_an_ome_case_that_loses_its_seeds(run, scene, tmp_path):
    for name in ("images/a.ome.tif", "seeds/a.ome.tif"):
        write_labels(tmp_path / "set" / name, scene.seeds)
    run("batch", "set", "-o", "out")
    (tmp_path / "set" / "seeds" / "a.ome.tif").unlink()
    assert run("batch", "set", "-o", "out").status == 1
    assert [path.name for path in tmp_path.glob("out/*")] == ["a.ome.tif.outdated"]
