import logging
import os
import signal
import subprocess
import sys
from functools import partial
from importlib.util import find_spec

import pytest

from napari_egsis.batch.workers import Workers
from napari_egsis.errors import InputError

JOBS = [partial(dict, case=name) for name in "ab"]
ROWS = [job() for job in JOBS]
SCHEDULER = """
import asyncio, distributed
async def main():
    async with distributed.Scheduler(host="127.0.0.1", dashboard_address="127.0.0.1:0") as s:
        print(s.address, flush=True)
        await s.finished()
asyncio.run(main())
"""


@pytest.fixture
def distributed(monkeypatch):
    module = pytest.importorskip("distributed")
    monkeypatch.setattr("napari_egsis.batch.cluster._POLL_SECONDS", 0.01)
    return module


@pytest.fixture
def scheduler(distributed):
    """A process with no workers, and its address."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen([sys.executable, "-c", SCHEDULER], **pipes) as process:
        yield process, process.stdout.readline().strip()
        process.kill()


@pytest.fixture
def local_cluster(distributed):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    return partial(distributed.LocalCluster, protocol="tcp", **options)


@pytest.fixture
def on_warning(monkeypatch):
    return partial(monkeypatch.setattr, logging.getLogger("napari_egsis"), "warning")


def run(address, jobs=JOBS):
    return Workers(scheduler=address).run(jobs, lambda _: None)


@pytest.mark.skipif(os.name != "posix", reason="It needs signals.")
@pytest.mark.parametrize("stop", ["SIGKILL", "SIGSTOP"])
def test_a_lost_scheduler_is_named_quietly(scheduler, on_warning, monkeypatch, capsys, stop):
    process, address = scheduler
    monkeypatch.setattr(logging.getLogger("distributed"), "handlers", [logging.StreamHandler()])

    def lose(*_):
        monkeypatch.setattr("napari_egsis.batch.cluster._ANSWER_SECONDS", 0.2)
        process.send_signal(getattr(signal, stop))

    on_warning(lose)
    with pytest.raises(InputError, match=f"{address} was lost"):
        run(address)
    assert not capsys.readouterr().err


def test_a_scheduler_without_the_package_is_refused(distributed, scheduler, on_warning):
    _, address = scheduler
    with distributed.Client(address) as client:
        client.run_on_scheduler(exec, "import sys; sys.path.clear()", {})
    on_warning(lambda *_: pytest.fail("It was accepted."))
    with pytest.raises(InputError, match=f"{address} lacks napari-egsis. Install"):
        run(address)


def test_a_worker_without_this_release_is_refused(distributed, local_cluster, tmp_path):
    (tmp_path / "napari_egsis-0.0.1.dist-info").mkdir()
    (tmp_path / "napari_egsis-0.0.1.dist-info" / "METADATA").write_text("Version: 0.0.1")
    faults = {
        "sys.modules['napari_egsis'] = None": "cannot import napari-egsis",
        f"sys.path.insert(0, {str(tmp_path)!r})": "has napari-egsis 0.0.1",
    }
    with local_cluster(n_workers=1) as cluster, distributed.Client(cluster) as client:
        for fault, cause in faults.items():
            client.run(exec, f"import sys; {fault}", {})
            with pytest.raises(InputError, match=f"{cluster.scheduler_address}, .*{cause}"):
                run(cluster.scheduler_address, [partial(dict, case=Workers())])


def test_each_spell_without_workers_is_told_once(
    distributed, local_cluster, on_warning, monkeypatch
):
    warnings, counts = [], [0, 0, 1, 0, 0]
    on_warning(lambda text, *values: warnings.append(text % values))
    with local_cluster(n_workers=0, processes=False) as cluster:

        def nthreads(*_, **__):
            if counts:
                return dict.fromkeys(range(counts.pop(0)), 1)
            cluster.scale(1)
            return {"late": 1}

        monkeypatch.setattr(distributed.Client, "nthreads", nthreads)
        assert run(cluster.scheduler_address) == ROWS
    assert len(warnings) == 2
    assert "has no workers. Waiting for some; Ctrl-C stops" in warnings[0]


def test_a_jobs_own_error_is_not_blamed_on_the_scheduler(local_cluster, tmp_path):
    with local_cluster(n_workers=1, processes=False) as cluster, pytest.raises(FileNotFoundError):
        run(cluster.scheduler_address, [partial(os.stat, tmp_path / "absent")])


@pytest.mark.skipif(not find_spec("torch"), reason="It needs the 'deep' extra.")
def test_a_library_loaded_late_gets_one_thread(monkeypatch):
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        monkeypatch.setenv(name, "2")
    monkeypatch.setenv("MKL_DYNAMIC", "FALSE")  # Else it counts physical cores only.
    job = partial(eval, "{'threads': __import__('torch').get_num_threads()}", {})
    assert Workers(2).run([job], lambda _: None) == [{"threads": 1}]
