"""Compile the kernels of the table and of phenotypes, ahead of real objects."""

import sys

import numpy as np

from napari_egsis.engine.compiled import awaits_caching
from napari_egsis.engine.phenotypes.features import describe
from napari_egsis.measuring.arrays import measure

_PACKAGES = ("napari_egsis.measuring", "napari_egsis.engine.phenotypes")


def is_due() -> bool:
    """Whether the first table would have to compile a kernel."""
    modules = [own for name, own in list(sys.modules.items()) if name.startswith(_PACKAGES)]
    kernels = (one for own in modules for one in vars(own).values() if hasattr(one, "py_func"))
    own = (one for one in kernels if one.__module__.startswith(_PACKAGES))
    return any(awaits_caching(one) for one in own if "no_cpython_wrapper" not in one.targetoptions)


def warm_up() -> None:
    objects = np.zeros((9, 40, 40), np.uint16)
    objects[2:7, 4:9, 4:36], objects[2:7, 14:22, 14:22], objects[2:7, 4:30, 30:34] = 1, 2, 1
    for own in (objects, objects[4]):
        measure(own, own)
    describe(objects[4:5], objects[None, 4:5], np.array([1, 2]), (1.0, 1.0, 1.0))


if __name__ == "__main__":
    warm_up()
