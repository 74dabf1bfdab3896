"""The package as users install it, away from the checkout."""

import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

import napari_egsis as egsis
from tests.support import ROOT, as_trimap, link, read_labels, save

DISCOVER = """
import importlib.resources, pkgutil, npe2, napari_egsis
(manager := npe2.PluginManager.instance()).discover()
for command in manager["napari-egsis"].contributions.commands:
    pkgutil.resolve_name(command.python_name)
print(napari_egsis.__file__)
print(*(path.name for path in importlib.resources.files("napari_egsis").rglob("*.*")))
"""
ADVISE = "from napari_egsis.extras import install_command; print(install_command('distributed'))"


def run(*command, cwd, shell=False):
    words = command[0] if shell else command
    done = subprocess.run(words, cwd=cwd, shell=shell, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("[!.]*.*")}


@pytest.fixture
def requirement(request, tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "src", source / "src", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(ROOT / "docs", source / "docs")
    for name in ("pyproject.toml", "napari.yaml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    if request.param == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", cwd=source)  # By way of the sdist.
        return next(source.glob("dist/*.whl"))
    identity = ("-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false")
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "test"]):
        run("git", *arguments, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("requirement", ["wheel", "git"], indirect=True)
def test_the_plugin_is_discovered_and_segments(requirement, scene, tmp_path, monkeypatch):
    """The new environment borrows this one's dependencies, but not its napari-egsis."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    (builder := venv.EnvBuilder()).create(tmp_path / "env")
    paths = builder.ensure_directories(tmp_path / "env")
    for found in (path for folder in site.getsitepackages() for path in Path(folder).iterdir()):
        if "egsis" not in found.name:
            link(next(tmp_path.glob("env/[Ll]ib/**/site-packages")) / found.name, found)
    install = ("-m", "pip", "install", "--no-index", "--no-build-isolation", requirement)
    run(paths.env_exe, *install, cwd=tmp_path)
    location, names = run(paths.env_exe, "-c", DISCOVER, cwd=tmp_path).splitlines()
    assert Path(location).is_relative_to(tmp_path / "env")
    assert {
        "report.html",
        "plate.html",
        "grabcut.sha256",
        "weights-1.npz",
        "weights-2.npz",
        "weights.npz",
        "py.typed",
    } <= set(names.split())
    manual = Path(location).parents[1] / "napari_egsis_manifest" / "docs"
    assert files_in(manual) == files_in(ROOT / "docs")
    files = save(tmp_path / "a.png", scene.image), save(tmp_path / "b.bmp", as_trimap(scene.seeds))
    command = shutil.which("napari-egsis", path=paths.bin_path)
    if not isinstance(requirement, Path):  # Spare compiling the same kernels again.
        assert "segment" in run(command, "--help", cwd=tmp_path)
        advice = run(paths.env_exe, "-c", ADVISE, cwd=tmp_path).strip()
        found = run(f"{advice} --no-index", cwd=tmp_path, shell=True)
        assert "already satisfied: distributed" in found
        return
    run(command, "segment", *files, "-o", "out.png", "--preset", "thesis", cwd=tmp_path)
    expected = egsis.segment(scene.image, scene.seeds, settings=egsis.Settings.thesis())
    assert (read_labels(tmp_path / "out.png") == expected).all()
