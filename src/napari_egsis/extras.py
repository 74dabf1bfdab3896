"""The command that installs an optional extra into the environment that is running."""

import os
import shlex
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

_CHECKOUT = Path(__file__).resolve().parents[2]
"""The folder of the source code, if the package runs from there."""


def is_installed(package: str) -> bool:
    """Whether a package is there, found without importing it."""
    return bool(sys.modules[package] if package in sys.modules else find_spec(package))


def how_to_install(extra: str) -> str:
    """A sentence for an error message. It ends with the command, and has no full stop."""
    where = f"go to the folder {_CHECKOUT} and " if _start_script_installs(extra) else ""
    return f"To install it, {where}run: {install_command(extra)}"


def install_command(extra: str) -> str:
    if _start_script_installs(extra):
        return f"{_any_python()} scripts/start.py --deep"
    # The full path makes pip find the installed napari-egsis, and add only the extra's packages.
    # Another environment's pip would look for that name on PyPI, where the project is not.
    return f'{_quoted(sys.executable)} -m pip install "napari-egsis[{extra}]"'


def _start_script_installs(extra: str) -> bool:
    """Whether this is the environment of scripts/start.py, and that has a flag for the extra."""
    return (
        extra == "deep"
        and (_CHECKOUT / "scripts" / "start.py").is_file()
        and Path(sys.prefix).resolve() == (_CHECKOUT / ".venv").resolve()
    )


def _any_python() -> str:
    """Debian and macOS have no `python`, and on Windows that name may only open the Store."""
    names = ("py", "python") if os.name == "nt" else ("python", "python3")
    return next(filter(shutil.which, names), names[-1])


def _quoted(program: str) -> str:
    """PowerShell does not run a path in quotes, so Windows gets them only where it needs them."""
    if os.name != "nt":
        return shlex.quote(program)
    return f'"{program}"' if " " in program else program
