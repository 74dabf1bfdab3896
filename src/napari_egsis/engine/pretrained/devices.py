"""The device that the networks run on, which one thread uses at a time.

The choice belongs to the computer and not to the work. So it is an environment variable, which
worker processes inherit and which no file records.
"""

import os
from threading import Lock

from napari_egsis.errors import InputError

VARIABLE = "NAPARI_EGSIS_DEVICE"
DEVICE_LOCK = Lock()
"""All work on a network's tensors holds this lock: two threads on Apple's GPU abort the process."""
_AUTO = "auto"


def chosen_device() -> str:
    """The device that the environment asks for, found without importing PyTorch."""
    return os.environ.get(VARIABLE, "").strip().lower() or _AUTO


def find_device(choice: str) -> str:
    """PyTorch's name for the device. "auto" is a GPU if there is one."""
    if choice == "cpu":
        return choice
    from torch import accelerator

    gpus = []
    if gpu := accelerator.current_accelerator(check_available=True):
        gpus = [gpu.type, *(f"{gpu.type}:{n}" for n in range(accelerator.device_count()))]
    if choice == _AUTO:
        return gpus[0] if gpus else "cpu"
    if choice not in gpus:
        raise InputError(
            f"{VARIABLE} asks for the device '{choice}', which PyTorch does not find on this "
            f"computer. Set it to one of: {', '.join([_AUTO, 'cpu', *gpus])}."
        )
    return choice
