"""Run independent tasks on dask: in this process, in several, or on a cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from dataclasses import dataclass

import dask.local
from dask.task_spec import Task
from threadpoolctl import threadpool_limits

from napari_egsis.batch.jobs import Job, Row
from napari_egsis.errors import InputError
from napari_egsis.extras import how_to_install

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
"""Libraries read these as they load. `threadpool_limits` reaches only those already loaded."""


@dataclass(frozen=True)
class Workers:
    count: int = 1
    scheduler: str | None = None
    """The address of a `distributed` scheduler, whose workers see the same paths."""

    def run(self, jobs: Sequence[Job], done: Callable[[Row], None]) -> list[Row]:
        """The jobs' rows in order. `done` sees each as it finishes, and may raise to stop."""
        if self.scheduler:
            return _on_cluster(self.scheduler, jobs, done)
        graph = {("case", i): Task(("case", i), job) for i, job in enumerate(jobs)}
        callbacks = [(None, None, None, lambda _key, row, *_: done(row), None)]
        if self.count == 1:
            return list(dask.local.get_sync(graph, list(graph), callbacks=callbacks))
        pool = ProcessPoolExecutor(self.count, multiprocessing.get_context("spawn"), _start_worker)
        try:
            # Twice as many jobs as workers are under way, so that no worker waits for its next.
            return list(
                dask.local.get_async(
                    pool.submit, 2 * self.count, graph, list(graph), callbacks=callbacks
                )
            )
        except BrokenProcessPool as error:
            raise InputError(
                "A worker process was killed, most likely for lack of memory. Run again with "
                "fewer workers."
            ) from error
        finally:
            pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    """Limit a worker to one core, leave Ctrl-C to its parent, and make it exit with the parent."""
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    threadpool_limits(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _on_cluster(address: str, jobs: Sequence[Job], done: Callable[[Row], None]) -> list[Row]:
    try:
        from napari_egsis.batch.cluster import run_on_cluster
    except ImportError as error:
        raise InputError(
            "A scheduler needs the 'distributed' extra. " + how_to_install("distributed")
        ) from error
    return run_on_cluster(address, jobs, done)
