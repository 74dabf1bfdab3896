"""Open napari on a sample, after any set-up that is needed. Arguments go to `napari-egsis`."""

import subprocess
import sys

from environment import PYTHON, install, install_system_packages

if len(sys.argv) == 1:
    install_system_packages()
install("pyqt6")
sys.exit(subprocess.call([PYTHON.with_name("napari-egsis"), *sys.argv[1:]]))
