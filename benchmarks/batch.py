"""`napari-egsis batch` as a whole: memory against cases, and time against workers."""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import print_table, seconds
from benchmarks.sets import DATA
from napari_egsis.engine.warmup import warm_up

_COMMAND = """
import atexit, re
from napari_egsis.cli.commands import main
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
main()
"""


def _run(count, workers):
    with tempfile.TemporaryDirectory() as name:
        for folder in ("data", "lasso"):
            Path(name, folder).mkdir()
            for n, path in enumerate(sorted((DATA / "grabcut" / folder).iterdir()) * (count // 50)):
                Path(name, folder, f"{n}{path.suffix}").symlink_to(path.absolute())
        command = [sys.executable, "-c", _COMMAND, "batch", name, "-o", f"{name}/out"]
        command.append(f"--workers={workers}")
        printed = []
        time = seconds(lambda: printed.append(subprocess.check_output(command, text=True)))
    return time, int(printed[0].split()[-1]) / 1024


def batch():
    warm_up()
    found = {task: _run(*task) for task in ((50, 1), (500, 1), (500, 2))}
    rows = [
        [
            count,
            workers,
            f"{time:.1f}",
            f"{found[count, 1][0] / time:.2f}",
            f"{peak:.0f}" if workers == 1 else "",
        ]
        for (count, workers), (time, peak) in found.items()
    ]
    print_table("Batch", ["Cases", "Workers", "s", "Times one worker's speed", "Peak MiB"], rows)
