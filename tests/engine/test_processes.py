"""What only a fresh process shows: imports, the compile cache, bounds and memory."""

import os
import subprocess
import sys

import pytest

from napari_egsis.engine.warmup import warm_up
from tests.support import ROOT

CAP = "import resource; resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))\n"
PRELUDE = "import sys, numpy as np, napari_egsis as egsis\n"
KERNELS = """
kernels = [
    value for name, module in list(sys.modules.items()) if name.startswith("napari_egsis")
    for value in vars(module).values() if hasattr(value, "py_func")
]
"""
linux = pytest.mark.skipif(sys.platform != "linux", reason="The cap works as meant on Linux.")


def python(*arguments, **variables):
    done = subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"} | variables,
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_api_and_the_command_line_load_no_viewer_and_no_torch():
    code = "import napari_egsis.cli.commands; egsis.segment(np.eye(4), np.eye(4) + 1)\n"
    loaded = python("-c", PRELUDE + code + "print(*sys.modules)").split()
    assert {"napari", "qtpy", "magicgui", "torch", "transformers"}.isdisjoint(loaded)


def test_the_package_works_without_compiling():
    code = """
from tests.support import disc
inside = disc((24, 24), (12, 12), 7)
seeds = np.zeros((24, 24), int)
seeds[1], seeds[12, 9:15] = 1, 2
image = inside + np.random.default_rng(0).normal(0, 0.25, inside.shape)
print(np.mean(egsis.segment(image, seeds) == inside + 1))
"""
    assert float(python("-c", PRELUDE + code, NUMBA_DISABLE_JIT="1")) > 0.97


def test_a_first_result_needs_no_kernel_of_another_method():
    code = "egsis.segment(np.eye(30), np.pad([[1, 2]], [(9, 20), (8, 20)]))" + KERNELS
    used = python("-c", PRELUDE + code + "print(*[k.__module__ for k in kernels if k.signatures])")
    modules = {name.rpartition(".")[2] for name in used.split()}
    assert "slic" in modules
    assert modules.isdisjoint({"lcu", "texture", "sides", "convolution"})


@pytest.mark.skipif(os.cpu_count() == 1, reason="It takes a second core.")
def test_a_first_process_gets_the_solvers_kernels_from_a_second_core(tmp_path):
    code = "egsis.segment(np.eye(30), np.pad([[1, 2]], [(9, 20), (8, 20)]))" + KERNELS
    report = "print(*[k.__module__ for k in kernels if k.stats.cache_misses])"
    compiled = python("-c", PRELUDE + code + report, NUMBA_CACHE_DIR=str(tmp_path))
    assert "engine.seeded.superpixels." in compiled
    assert "engine.graph." not in compiled


def test_a_second_process_compiles_nothing():
    warm_up()
    code = """
from tests.support import ball_scene, disc_scene
for image, seeds, _ in (disc_scene(), ball_scene()):
    for settings in (egsis.Settings(), egsis.Settings(reach="image"), egsis.Settings.thesis()):
        egsis.segment(np.asfortranarray(image), seeds.astype(int), settings=settings)
    egsis.segment_box(image, seeds != 1)
    egsis.segment_objects(image, seeds)
"""
    report = """
print(sum(len(k.stats.cache_hits) for k in kernels))
print(*[k.__name__ for k in kernels if k.stats.cache_misses])
"""
    hits, misses = python("-c", PRELUDE + code + KERNELS + report).splitlines()
    assert int(hits) > 20
    assert misses == ""


def test_the_warm_up_of_the_table_reaches_all_its_kernels():
    python("-m", "napari_egsis.measuring.warmup")
    assert python("-c", "from napari_egsis.measuring.warmup import *; print(is_due())") == "False\n"


def test_no_kernel_leaves_its_arrays(tmp_path):
    files = [
        f"tests/engine/test_{name}.py" for name in ("kernels", "properties", "inputs", "thesis")
    ]
    files.append("tests/engine/instances/test_kernels.py::test_the_flood_against_a_slow_one")
    arguments = ("-m", "pytest", "-q", "-p", "no:cacheprovider", *files)
    assert " passed" in python(*arguments, NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(tmp_path))


@linux
def test_an_image_past_the_limit_is_refused_under_a_memory_cap():
    code = """
for shape in ((20_000, 20_000), (700, 700, 700)):
    huge = np.broadcast_to(np.uint8(0), shape)
    for call in (egsis.segment, egsis.segment_box, egsis.score):
        try:
            call(huge, huge)
        except egsis.InputError as error:
            print(error)
"""
    assert python("-c", CAP + PRELUDE + code).count("too large") == 6


@linux
@pytest.mark.parametrize(("shape", "classes"), [((250, 250, 250), 2), ((2000, 2000), 200)])
def test_large_inputs_run_under_a_memory_cap(shape, classes):
    code = f"""
image = np.random.default_rng(0).random({shape}, np.float32)
seeds = np.zeros(image.shape, np.uint16)
seeds.flat[np.random.default_rng(1).choice(seeds.size, {classes})] = range(1, {classes} + 1)
print(len(np.unique(egsis.segment(image, seeds))))
"""
    assert int(python("-c", CAP + PRELUDE + code)) == classes
