"""Run the tests, after any set-up that is needed. Further arguments go to pytest."""

import argparse
import os
import shutil

from environment import PYTHON, TEST_PROGRAMS, install, install_system_packages, run

DOWNLOAD = """
from napari_egsis.engine.pretrained.weights import Settings, needed
for weights in needed(Settings(features="dinov2", prior="sam2")):
    print(weights.pinned())
"""

parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
parser.add_argument("--deep", action="store_true", help="also test DINOv2 and SAM, on PyTorch")
parser.add_argument("--qt", choices=("pyqt6", "pyside6"), default="pyqt6")
parser.add_argument("--install-only", action="store_true", help="set up, and run nothing")
parser.add_argument(
    "--no-tools", action="store_true", help="do not install the linters and the site's generator"
)
options, rest = parser.parse_known_args()

install_system_packages(TEST_PROGRAMS)
install("test" if options.no_tools else "dev", options.qt, deep=options.deep)
if options.install_only:
    parser.exit()
# Many tests start Python, and each would compile the libraries anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
run(PYTHON, "-m", "napari_egsis.engine.warmup")  # Compile once, not in each of pytest's workers.
run(PYTHON, "-m", "napari_egsis.measuring.warmup")
if options.deep:  # Likewise for the weights, which a test would otherwise download as it runs.
    run(PYTHON, "-c", DOWNLOAD)
screen = ("xvfb-run", "-a", "-s", "-screen 0 1366x768x24") if shutil.which("xvfb-run") else ()
variables = {"QT_API": options.qt, "PYTEST_QT_API": options.qt, "OMP_NUM_THREADS": "1"}
# The tests read text as UTF-8 on every system, and fail where the package relies on a default.
variables |= {"PYTHONUTF8": "1", "PYTHONWARNDEFAULTENCODING": "1"}
if screen:
    variables["QT_QPA_PLATFORM"] = "xcb"
run(*screen, PYTHON, "-m", "pytest", "-q", "-n", "2", "--dist", "worksteal", *rest, **variables)
