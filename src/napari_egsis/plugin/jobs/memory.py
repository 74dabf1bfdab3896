"""Give memory that finished jobs have freed back to the system."""

import ctypes
import platform


def release_memory() -> None:
    """glibc keeps what each thread has freed, which adds up to a gigabyte over many images."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
