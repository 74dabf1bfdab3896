"""Make the checkout's own environment in .venv, and get the system libraries that Qt needs.

EGSIS_VENV names another folder for it, as a second Python needs. Run as a script, this installs
only the system packages that the tests need.
"""

import ctypes.util
import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / os.environ.get("EGSIS_VENV", ".venv")
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TEST_PROGRAMS = ("Xvfb", "xauth", "git")
_TESTED_TORCH = "torch==2.13.0"
_DEBIAN_PACKAGES = {
    "GL": "libgl1",
    "EGL": "libegl1",
    "glib-2.0": "libglib2.0-0",
    "fontconfig": "libfontconfig1",
    "dbus-1": "libdbus-1-3",
    "xkbcommon": "libxkbcommon0",
    "xkbcommon-x11": "libxkbcommon-x11-0",
    "xcb-cursor": "libxcb-cursor0",
    "xcb-icccm": "libxcb-icccm4",
    "xcb-image": "libxcb-image0",
    "xcb-keysyms": "libxcb-keysyms1",
    "xcb-render-util": "libxcb-render-util0",
    "xcb-shape": "libxcb-shape0",
}


def run(*command, **variables):
    """Run in the checkout, and stop with the command's status if it fails."""
    if status := subprocess.call(command, cwd=ROOT, env=os.environ | variables):
        sys.exit(status)


def install_system_packages(programs=()):
    """On Debian and its relatives: install what is missing if root, else print how."""
    if sys.platform != "linux" or not shutil.which("apt-get"):
        return
    missing = [name for lib, name in _DEBIAN_PACKAGES.items() if not ctypes.util.find_library(lib)]
    missing += [name.lower() for name in programs if not shutil.which(name)]
    if not missing:
        return
    if os.geteuid() != 0:
        sys.exit(
            "System packages are missing. Run this, then try again:\n"
            f"sudo apt-get update && sudo apt-get install -y {' '.join(missing)}"
        )
    run("apt-get", "update", "-qq")
    options = ("-y", "-qq", "--no-install-recommends")
    run("apt-get", "install", *options, *missing, DEBIAN_FRONTEND="noninteractive")


def install(*extras, deep=False):
    """Install the checkout with these extras, and with PyTorch and transformers if `deep`.

    Each installed extra leaves a stamp, which holds until the files that pip copies change.
    """
    if sys.version_info < (3, 11):  # noqa: UP036 (This runs before pip can say so.)
        sys.exit("napari-egsis needs Python 3.11 or newer.")
    extras += ("deep",) * deep
    copied = [ROOT / "pyproject.toml", ROOT / "napari.yaml", *sorted(ROOT.glob("docs/**/*.*"))]
    checksum = hashlib.sha256(b"".join(path.read_bytes() for path in copied)).hexdigest()[:16]
    stamps = [VENV / f"installed-{checksum}-{extra}" for extra in extras]
    if PYTHON.exists() and all(stamp.exists() for stamp in stamps):
        return
    print(f"Installing into {VENV}. The first time takes a few minutes.", flush=True)
    earlier = list(VENV.glob("installed-*"))
    if not (earlier and PYTHON.exists()):  # Windows cannot replace a Python that is running.
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    options = ("--quiet", "--no-compile", "--prefer-binary", "--disable-pip-version-check")
    torch = [_TESTED_TORCH] if deep and not _has_torch() else []
    run(PYTHON, "-m", "pip", "install", *options, "-e", f".[{','.join(extras)}]", *torch)
    for stamp in earlier:
        if checksum not in stamp.name:
            stamp.unlink()
    for stamp in stamps:
        stamp.touch()


def _has_torch():
    """A build that the user has installed, such as one for the CPU, is not to be replaced."""
    packages = "Lib/site-packages" if os.name == "nt" else "lib/*/site-packages"
    return any(VENV.glob(f"{packages}/torch-*.dist-info"))


if __name__ == "__main__":
    install_system_packages(TEST_PROGRAMS)
