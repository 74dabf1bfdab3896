"""Writing on Windows and on shares, and the fixture that imitates them."""

import errno
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from napari_egsis import InputError
from napari_egsis.io.access import discard, is_or_holds, writing, writing_folder
from napari_egsis.io.locks import acquire_lock

linux = pytest.mark.skipif(sys.platform != "linux", reason="The fixture needs /proc for this.")


def write(path, content):
    with writing(path) as file:
        file.write(content)
    return path


def failing(code):
    def fail(*_):
        raise OSError(code, os.strerror(code))

    return fail


@linux
@pytest.mark.parametrize("hold", [Path.open, np.memmap])
@pytest.mark.parametrize(
    "change",
    [
        Path.unlink,
        lambda path: path.rename(path.with_name("b")),
        lambda path: write(path.with_name("b"), b"new").replace(path),
        lambda path: path.parent.rename(path.parent.with_name("b")),
        lambda path: shutil.rmtree(path.parent),
    ],
    ids=["delete", "rename", "replace", "rename its folder", "delete its folder"],
)
def test_the_fixture_refuses_to_change_an_open_file(file_system, tmp_path, hold, change):
    held = hold(path := write(tmp_path / "folder" / "a", b"old"))
    with pytest.raises(PermissionError):
        change(path)
    with pytest.raises(AssertionError, match="It is open"):
        file_system.check()
    held.close() if hold is Path.open else (held := None)
    change(path)


@linux
def test_the_fixture_fails_a_test_even_if_the_refusal_is_hidden(file_system, tmp_path):
    with (path := write(tmp_path / "a", b"old")).open():
        discard(path)
    with pytest.raises(AssertionError, match="It is open"):
        file_system.check()


@pytest.mark.skipif(os.name == "nt", reason="Windows itself alters some of these.")
@pytest.mark.parametrize("name", ["scene: 1.tif", "a?.tif", "a.", "nul.tif"])
def test_the_fixture_refuses_names_that_windows_reserves(file_system, tmp_path, name):
    with pytest.raises(OSError, match="not allowed"):
        (tmp_path / name).mkdir()
    with pytest.raises(AssertionError, match="not allowed"):
        file_system.check()


@linux
def test_the_fixtures_share_has_no_chmod_fsync_or_locks(tmp_path, monkeypatch):
    (path := write(tmp_path / "a", b"old")).chmod(0o700)
    assert not os.access(write(path, b"new"), os.X_OK)
    assert acquire_lock(tmp_path / "lock") is None
    monkeypatch.setattr("napari_egsis.io.access.UNSUPPORTED", ())
    with pytest.raises(InputError, match="Invalid argument"):
        write(path, b"newer")


def test_files_and_folders_are_replaced_on_a_share(tmp_path):
    for content in (b"old", b"new"):
        write(tmp_path / "a", content)
        with writing_folder(tmp_path / "b") as folder:
            write(folder / "c", content)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b" / "c").read_bytes() == b"new"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]


def test_a_name_in_another_case_is_the_same_file_only_where_the_system_says_so(tmp_path):
    """A second link to the file stands for a disk that ignores case."""
    path, other = write(tmp_path / "Cell.tif", b"image"), tmp_path / "cell.tif"
    if not other.exists():
        assert not is_or_holds(other, path)
        assert not is_or_holds(write(other, b"labels"), path)
        other.unlink()
        other.hardlink_to(path)
    assert is_or_holds(other, path)
    assert is_or_holds(tmp_path, path)
    assert not is_or_holds(path, tmp_path)


def test_a_share_that_is_found_full_at_the_end_keeps_the_earlier_file(tmp_path, monkeypatch):
    path = write(tmp_path / "a", b"old")
    monkeypatch.setattr(os, "fsync", failing(errno.ENOSPC))
    with pytest.raises(InputError, match="has room"):
        write(path, b"new")
    assert path.read_bytes() == b"old"


def test_a_file_that_another_program_holds_is_named_with_the_remedy(tmp_path, monkeypatch):
    path = write(tmp_path / "a.csv", b"old")
    monkeypatch.setattr(os, "replace", failing(errno.EACCES))
    with pytest.raises(InputError, match=r"a\.csv cannot be written.*close any program"):
        write(path, b"new")
    assert [one.read_bytes() for one in tmp_path.iterdir()] == [b"old"]


def test_a_folder_comes_back_if_the_new_one_cannot_take_its_place(tmp_path, monkeypatch):
    """On Windows, a virus scanner that reads a new file keeps its folder from being renamed."""
    path, rename = write(tmp_path / "a" / "b", b"old"), os.rename
    scanned = failing(errno.EACCES)
    monkeypatch.setattr(os, "rename", lambda a, b: (scanned if a == new else rename)(a, b))
    with pytest.raises(InputError), writing_folder(path.parent) as new:
        write(new / "b", b"new")
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path.parent], b"old")
