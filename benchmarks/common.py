"""Clocks, worker processes and tables."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

from threadpoolctl import threadpool_limits

from benchmarks.sets import load

_SPAWN = multiprocessing.get_context("spawn")


def seconds(call, *arguments, repeats=1):
    """The least of the repeats, which is the one that other programs disturbed least."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def in_fresh_process(call, *arguments):
    with ProcessPoolExecutor(1, _SPAWN) as pool:
        return pool.submit(call, *arguments).result()


def over_sets(measure, tasks):
    """For each (set, *arguments), `measure(sample, *arguments)` of every sample, on all cores."""
    with ProcessPoolExecutor(None, _SPAWN, threadpool_limits, (1,)) as pool:
        futures = {task: pool.submit(_over_set, measure, *task) for task in tasks}
        return {task: future.result() for task, future in futures.items()}


def _over_set(measure, name, *arguments):
    return [measure(sample, *arguments) for sample in load(name)]


def peak_mebibytes():
    """Of this process. `getrusage` would include what its parent had used. Linux only."""
    with open("/proc/self/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024


def print_table(title, header, rows):
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
