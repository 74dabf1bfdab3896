"""A project that was saved on another system finds its images and its folder."""

import json
import os
import shutil
import zipfile
from pathlib import PurePosixPath, PureWindowsPath

import pytest

from napari_egsis.io.work import INDEX
from napari_egsis.project.document import Snapshot
from napari_egsis.project.storage.files import read_project, save_project
from napari_egsis.project.storage.references import load
from tests.support import STORED

WINDOWS = [PureWindowsPath(r"D:\Zellen µ\plate"), PureWindowsPath(r"\\server\share\lab\plate")]
POSIX = [PurePosixPath("/nowhere/lab/plate")]


def entries(path):
    with zipfile.ZipFile(path) as archive:
        index = json.loads(archive.read(INDEX))
    return [(index["folder"]["path"], index["folder"]["relative_path"])] + [
        (image["file"]["path"], image["relative_path"]) for image in index["images"]
    ]


def saved_elsewhere(path, plate, *, same_drive):
    """A project as release 0.2.0 writes it on a system where its folder is `plate`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(STORED / "0.2.0/plate.egsis") as old, zipfile.ZipFile(path, "w") as new:
        index = json.loads(old.read(INDEX))
        index["folder"]["path"] = str(plate)
        for image in index["images"]:
            image["file"]["path"] = str(plate / PurePosixPath(image["file"]["path"]).name)
        for entry in () if same_drive else (index["folder"], *index["images"]):
            entry["relative_path"] = None
        for name in old.namelist():
            new.writestr(name, json.dumps(index) if name == INDEX else old.read(name))
    return path


def assert_found(path, plate):
    project = read_project(path)
    for annotation in project.annotations:
        load(annotation.image.pixels)
        assert annotation.image.pixels.path.parent == plate
    return project


@pytest.mark.parametrize("plate", WINDOWS + POSIX, ids=str)
def test_the_images_and_the_folder_move_with_the_project(tmp_path, plate):
    here = shutil.copytree(STORED / "0.2.0/plate", tmp_path / "plate")
    project = assert_found(saved_elsewhere(tmp_path / "a.egsis", plate, same_drive=True), here)
    assert (project.folder.path, len(project.folder.inputs)) == (here, 3)


@pytest.mark.parametrize("plate", WINDOWS + POSIX, ids=str)
def test_the_images_are_found_beside_the_project(tmp_path, plate):
    here = shutil.copytree(STORED / "0.2.0/plate", tmp_path / "copy")
    assert_found(saved_elsewhere(here / "a.egsis", plate, same_drive=True), here)


@pytest.mark.parametrize("plate", WINDOWS, ids=str)
@pytest.mark.parametrize("place", ["a.egsis", "plate/a.egsis", "work/a.egsis"])
def test_what_lay_on_another_drive_is_found_near_the_project(tmp_path, plate, place):
    here = shutil.copytree(STORED / "0.2.0/plate", tmp_path / "plate")
    project = assert_found(saved_elsewhere(tmp_path / place, plate, same_drive=False), here)
    assert (project.folder.path, len(project.folder.inputs)) == (here, 3)


@pytest.mark.parametrize("plate", POSIX if os.name == "nt" else WINDOWS, ids=str)
def test_saving_without_the_images_keeps_their_paths_for_the_other_system(tmp_path, plate):
    path = saved_elsewhere(tmp_path / "a.egsis", plate, same_drive=False)
    before, project = entries(path), read_project(path)
    save_project(path, Snapshot(project.annotations, folder=project.folder), lambda *_: None)
    assert [(PureWindowsPath(full), relative) for full, relative in entries(path)] == [
        (PureWindowsPath(full), None) for full, _ in before
    ]


@pytest.mark.skipif(os.name == "nt", reason="It needs the paths of Linux or a Mac.")
def test_a_path_comes_back_from_windows_with_backslashes(tmp_path):
    here = shutil.copytree(STORED / "0.2.0/plate", tmp_path / "plate")
    path = saved_elsewhere(
        tmp_path / "far/away/a.egsis", PureWindowsPath(str(here)), same_drive=False
    )
    assert assert_found(path, here).folder.path == here
