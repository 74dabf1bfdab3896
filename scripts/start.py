"""Open napari on a sample, after any set-up that is needed.

--deep also installs PyTorch and transformers, for Segment Anything, DINOv2 and training. They stay
installed. All other arguments go to `napari-egsis`.
"""

import subprocess
import sys

from environment import PYTHON, install, install_system_packages

arguments = [argument for argument in sys.argv[1:] if argument != "--deep"]
if not arguments:  # Only the window needs Qt's libraries.
    install_system_packages()
install("pyqt6", deep="--deep" in sys.argv[1:])
sys.exit(subprocess.call([PYTHON.with_name("napari-egsis"), *arguments]))
