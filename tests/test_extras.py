"""What scripts/start.py installs, and the command that a message names for a missing extra."""

import os
import runpy
import shlex
import shutil
import subprocess
import sys
import venv
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import pytest

from napari_egsis import extras
from tests.support import ROOT


@pytest.fixture
def checkout(tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    for name in ("pyproject.toml", "napari.yaml"):
        (tmp_path / name).touch()
    return tmp_path


@pytest.fixture
def start(checkout, monkeypatch):
    """Runs the script, and lists what it would do. Nothing is installed or started."""
    monkeypatch.delenv("EGSIS_VENV", raising=False)
    spec = spec_from_file_location("environment", checkout / "scripts/environment.py")
    spec.loader.exec_module(environment := module_from_spec(spec))
    monkeypatch.setitem(sys.modules, "environment", environment)
    done = []

    def create(*_, **__):
        done.append("new environment")
        environment.PYTHON.parent.mkdir(parents=True, exist_ok=True)
        environment.PYTHON.touch()

    def call(command, **_):
        program, *words = command
        if "pip" in words:
            done.append(" ".join(["pip", *words[words.index("-e") + 1 :]]))
            return run.pip_status
        done.append(" ".join([Path(program).name, *words]))
        return 0

    def run(*arguments):
        done.clear()
        with monkeypatch.context() as patch:
            patch.setattr(venv, "create", create)
            patch.setattr(subprocess, "call", call)
            patch.setattr(sys, "argv", ["start.py", *arguments])
            with pytest.raises(SystemExit):
                runpy.run_path(str(checkout / "scripts/start.py"))
        return done

    environment.install_system_packages = lambda: done.append("system packages")
    run.pip_status = 0
    return run


DEEP = "pip .[pyqt6,deep] torch==2.13.0"


def test_the_flag_alone_is_a_bare_start_with_the_extra(start):
    assert start("--deep") == ["system packages", "new environment", DEEP, "napari-egsis"]


def test_later_starts_install_nothing(start):
    start("--deep")
    assert start() == ["system packages", "napari-egsis"]
    assert start("--deep") == ["system packages", "napari-egsis"]


def test_the_flag_adds_the_extra_to_an_earlier_environment(start):
    assert start() == ["system packages", "new environment", "pip .[pyqt6]", "napari-egsis"]
    assert start("--deep") == ["system packages", DEEP, "napari-egsis"]


@pytest.mark.parametrize("arguments", ["--deep train --help", "train --help --deep"])
def test_only_the_other_arguments_are_passed_on(start, arguments):
    assert start(*arguments.split()) == ["new environment", DEEP, "napari-egsis train --help"]


def test_a_failed_install_is_tried_again_and_spoils_no_bare_start(start):
    start()
    start.pip_status = 1
    assert start("--deep") == ["system packages", DEEP]
    assert start() == ["system packages", "napari-egsis"]
    assert DEEP in start("--deep")


def test_changed_metadata_is_installed_again_also_when_it_changes_back(start, checkout):
    start("--deep")
    for text in ("changed", ""):
        (checkout / "napari.yaml").write_text(text, "utf-8")
        assert "pip .[pyqt6]" in start()


def test_the_users_own_pytorch_stays(start, checkout):
    packages = "Lib/site-packages" if os.name == "nt" else "lib/python3.11/site-packages"
    (checkout / ".venv" / packages / "torch-2.9.1+cpu.dist-info").mkdir(parents=True)
    assert "pip .[pyqt6,deep]" in start("--deep")


@pytest.fixture
def own_environment(checkout, monkeypatch):
    monkeypatch.setattr(extras, "_CHECKOUT", checkout)
    monkeypatch.setattr(sys, "prefix", str(checkout / ".venv"))


@pytest.mark.usefixtures("own_environment")
@pytest.mark.parametrize("python", ["python", "py" if os.name == "nt" else "python3"])
def test_the_checkouts_own_environment_is_told_the_flag(checkout, monkeypatch, python):
    monkeypatch.setattr(shutil, "which", lambda name: name == python)
    assert extras.how_to_install("deep") == (
        f"To install it, go to the folder {checkout} and run: {python} scripts/start.py --deep"
    )


@pytest.mark.usefixtures("own_environment")
@pytest.mark.parametrize("case", ["other environment", "no checkout", "other extra"])
def test_all_others_are_told_the_pip_of_the_running_python(checkout, monkeypatch, case):
    extra = "microscopes" if case == "other extra" else "deep"
    if case == "other environment":
        monkeypatch.setattr(sys, "prefix", str(checkout / "conda"))
    if case == "no checkout":
        monkeypatch.setattr(extras, "_CHECKOUT", checkout / ".venv/lib")
    monkeypatch.setattr(sys, "executable", "/my envs/python")
    command = extras.how_to_install(extra).removeprefix("To install it, run: ")
    assert shlex.split(command) == [
        "/my envs/python",
        *("-m", "pip", "install", f"napari-egsis[{extra}]"),
    ]
