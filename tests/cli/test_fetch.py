import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from napari_egsis.io import download


def checksums(folder, pattern):
    return {
        path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in folder.glob(pattern)
    }


@pytest.fixture
def faults():
    """What the mirror does with its next requests: a status, or a way to break off."""
    return []


@pytest.fixture
def pauses(monkeypatch):
    seconds = []
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=seconds.append))
    return seconds


@pytest.fixture
def mirror(dataset, faults, pauses, monkeypatch):
    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            match faults.pop(0) if faults else None:
                case None:
                    super().do_GET()
                case int(status):
                    self.send_error(status)
                case "cut short":
                    self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 99\r\n\r\nhalf")
                case "silent":
                    self.rfile.read()
                case "dropped":
                    pass

    known = checksums(dataset, "*/*")
    monkeypatch.setattr(download, "grabcut_checksums", lambda: known)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(Handler, directory=dataset)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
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


def test_a_missing_file_is_named_at_once(run, mirror, dataset, pauses):
    (dataset / "seeds" / "b.png").unlink()
    assert "seeds/b.png could not be fetched" in run("fetch", "copy", "--url", mirror).err
    assert not pauses


@pytest.mark.parametrize("fault", [503, 429, "dropped", "cut short", "silent"])
def test_a_passing_failure_is_retried(run, mirror, faults, pauses, monkeypatch, fault):
    monkeypatch.setattr("pooch.downloaders.DEFAULT_TIMEOUT", 0.5)
    faults.append(fault)
    assert run("fetch", "copy", "--url", mirror).status == 0
    assert pauses


def test_a_lasting_failure_is_named(run, mirror, faults):
    faults += [503] * 9
    assert "503 Server Error" in run("fetch", "copy", "--url", mirror).err
    assert len(faults) == 5


@pytest.mark.parametrize("scheme", ["", "htp://", "file://", "http:/"])
def test_an_address_needs_its_scheme(run, mirror, scheme):
    url = mirror.replace("http://", scheme)
    assert "needs http:// or https://" in run("fetch", "copy", "--url", url).err


def test_a_malformed_address_is_not_a_wrong_checksum(run, mirror, pauses):
    assert "could not be fetched" in run("fetch", "copy", "--url", f"{mirror}x").err
    assert not pauses


def test_the_checksums_are_those_of_the_real_files(data):
    expected = {}
    for folder in ("data", "lasso", "rect", "segmentation"):
        expected |= checksums(data / "grabcut", f"{folder}/*")
    assert download.grabcut_checksums() == expected
