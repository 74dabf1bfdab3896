"""Tiny networks, and a local server that offers them as Hugging Face does."""

import hashlib
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

FIRST, SECOND = "a" * 40, "b" * 40


def tiny_dinov2(folder, seed=0, saving=None, **changes):
    transformers = pytest.importorskip("transformers", reason="The 'deep' extra is not installed.")
    transformers.set_seed(seed)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2} | changes
    config = transformers.Dinov2Config(**sizes)
    transformers.Dinov2Model(config).save_pretrained(folder, **saving or {})
    return folder


class Hub(ThreadingHTTPServer):
    """It has one model, "lab/tiny", whose `commits` are folders. The last is the main branch."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.commits, self.requests = {}, []
        self.terse = False
        """Whether it does not say what is missing, like some mirrors."""
        self.flowing = threading.Event()
        """While it is clear, a file of weights stops half way."""
        self.flowing.set()


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(f"{self.command} {self.path}")
        name, _, rest = self.path[1:].partition("/resolve/")
        revision, _, file = rest.partition("/")
        commits = self.server.commits
        commit = list(commits)[-1] if revision == "main" else revision
        if name != "lab/tiny":
            return self._answer(401, {"X-Error-Code": "RepoNotFound"})
        if commit not in commits:
            return self._answer(404, {"X-Error-Code": "RevisionNotFound"})
        if not (commits[commit] / file).exists():
            return self._answer(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        data = (commits[commit] / file).read_bytes()
        tag = hashlib.sha256(data).hexdigest()
        return self._answer(200, {"X-Repo-Commit": commit, "ETag": f'"{tag}"'}, data)

    def do_GET(self):
        data = self.do_HEAD()
        with suppress(ConnectionError):
            self.wfile.write(data[: len(data) // 2])
            if self.path.endswith(".safetensors"):
                self.server.flowing.wait(30)
            self.wfile.write(data[len(data) // 2 :])

    def _answer(self, status, headers, data=b""):
        if self.server.terse and status >= 400:
            status, headers = 404, {}
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(data)}).items():
            self.send_header(name, value)
        self.end_headers()
        return data

    def log_message(self, *_):
        pass


@contextmanager
def serving(monkeypatch, folder):
    """The hub's client knows only this server, and an empty cache."""
    constants = pytest.importorskip("huggingface_hub.constants")
    with Hub() as hub:
        hub.commits[FIRST] = tiny_dinov2(folder / "first")
        address = f"http://127.0.0.1:{hub.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        for name, value in {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": template,
            "HF_HUB_CACHE": str(folder / "cache"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_TELEMETRY": True,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        }.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("huggingface_hub.utils._http._GLOBAL_CLIENT", None)
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield hub
        finally:
            hub.flowing.set()
            hub.shutdown()
