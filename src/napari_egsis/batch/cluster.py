"""Run jobs on a `distributed` cluster. Importing this needs the extra of that name."""

import logging
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from importlib.metadata import version
from typing import Any
from uuid import uuid4

from distributed import Client, Future, KilledWorker, get_worker
from distributed.utils import silence_logging_cmgr

from napari_egsis.batch.jobs import Job, Row
from napari_egsis.errors import InputError

_CONNECT_SECONDS = 10
_ANSWER_SECONDS = 60
"""A scheduler that is silent for this long counts as lost."""
_POLL_SECONDS = 0.2


def run_on_cluster(address: str, jobs: Sequence[Job], done: Callable[[Row], None]) -> list[Row]:
    rows = {}
    with _connected(address) as client:
        for index, row in _finished(client, address, jobs):
            rows[index] = row
            done(row)
    return [rows[index] for index in range(len(jobs))]


@contextmanager
def _connected(address: str) -> Iterator[Client]:
    """Connect a client with its log off, since that repeats each failure with a traceback."""
    with silence_logging_cmgr(logging.CRITICAL + 1):
        try:
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No dask scheduler answers at {address}: {error}") from error
        try:
            yield client
        finally:
            with suppress(OSError):
                client.close()


def _finished(client: Client, address: str, jobs: Sequence[Job]) -> Iterator[tuple[int, Row]]:
    """Yield each job's index and row as the job finishes."""
    release = version("napari-egsis")
    remedy = f"Install napari-egsis {release} on the scheduler and every worker, and restart them."
    with _noticing_loss(client, address):
        try:
            client.run_on_scheduler(version, "napari-egsis", callback_timeout=_ANSWER_SECONDS)
        except ImportError as error:
            raise InputError(f"The scheduler at {address} lacks napari-egsis. {remedy}") from error
        pending = {
            index: client.submit(_guarded(job, release), key=f"case-{uuid4()}")
            for index, job in enumerate(jobs)
        }
    had_workers = True
    while pending:
        with _noticing_loss(client, address):
            has_workers = bool(client.nthreads(callback_timeout=_ANSWER_SECONDS))
        if had_workers and not has_workers:
            logging.getLogger("napari_egsis").warning(
                "The cluster at %s has no workers. Waiting for some; Ctrl-C stops.", address
            )
        had_workers = has_workers
        time.sleep(_POLL_SECONDS)
        for index in [index for index, future in pending.items() if future.done()]:
            with _noticing_loss(client, address):
                outcome = _outcome(pending[index], jobs[index])
            if outcome is None:
                break
            if isinstance(outcome, str):
                raise InputError(f"In the cluster at {address}, {outcome}. {remedy}")
            if isinstance(outcome, BaseException):
                raise outcome
            del pending[index]
            yield index, outcome


@contextmanager
def _noticing_loss(client: Client, address: str) -> Iterator[None]:
    lost = InputError(
        f"The dask scheduler at {address} was lost: it stopped, restarted or no longer answers. "
        "Check it and the network, then run this again."
    )
    if client.status != "running":
        raise lost
    try:
        yield
    except (OSError, CancelledError) as error:
        raise lost from error


def _outcome(future: Future, job: Job) -> Any:
    """What the job returned or raised. None if that was lost with a worker, and is being redone."""
    try:
        error = future.exception(_ANSWER_SECONDS)
        if error is None or isinstance(error, KilledWorker):
            return future.result(_ANSWER_SECONDS)
        return error
    except KilledWorker:
        return {"case": job.args[0].name, "problem": "It killed its workers."}
    except TimeoutError:
        return None


def _guarded(job: Job, release: str) -> Callable[[], Row | str]:
    """Wrap a job so that a worker with the wrong installation returns a message about that.

    A worker dies of a task that it cannot unpickle. So the job travels as bytes, in a nested
    function, which is pickled by value and must use nothing from this package.
    """
    packed = pickle.dumps(job)

    def run() -> Row | str:
        worker = f"the worker {get_worker().address}"
        try:
            if (found := version("napari-egsis")) != release:
                return f"{worker} has napari-egsis {found}, but results record the release"
            unpacked = pickle.loads(packed)
        except ImportError as error:
            return f"{worker} cannot import napari-egsis: {error}"
        return unpacked()

    return run
