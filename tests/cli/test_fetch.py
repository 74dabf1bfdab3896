import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from napari_egsis.io import download


def checksums(folder, pattern):
    return {
        path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in folder.glob(pattern)
    }


@pytest.fixture
def mirror(dataset, monkeypatch):
    known = checksums(dataset, "*/*")
    monkeypatch.setattr(download, "grabcut_checksums", lambda: known)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=dataset)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_only_what_is_missing_or_damaged_is_fetched(run, mirror, dataset, tmp_path):
    assert run("fetch", "copy", "--url", mirror).status == 0
    (tmp_path / "copy" / "seeds" / "b.png").write_text("damaged")
    assert run("fetch", "copy", "--url", mirror).err.count("GET ") == 1
    assert checksums(tmp_path / "copy", "*/*") == checksums(dataset, "*/*")


def test_a_wrong_file_is_discarded(run, mirror, dataset, tmp_path):
    (dataset / "seeds" / "b.png").write_text("a login page")
    assert "does not have the expected checksum" in run("fetch", "copy", "--url", mirror).err
    assert not (tmp_path / "copy" / "seeds" / "b.png").exists()


def test_a_missing_file_is_named(run, mirror, dataset):
    (dataset / "seeds" / "b.png").unlink()
    assert "seeds/b.png could not be fetched" in run("fetch", "copy", "--url", mirror).err


def test_the_checksums_are_those_of_the_real_files(data):
    expected = {}
    for folder in ("data", "lasso", "rect", "segmentation"):
        expected |= checksums(data / "grabcut", f"{folder}/*")
    assert download.grabcut_checksums() == expected
