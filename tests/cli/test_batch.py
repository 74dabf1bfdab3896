import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import napari_egsis as egsis
from tests.support import disc_scene, read_labels, save, write_dataset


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
def test_a_stopped_run_is_resumed(run, tmp_path, stop, workers):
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
