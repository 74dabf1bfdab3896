import sys
from importlib.metadata import entry_points

import pytest


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs a command line in `tmp_path` through the installed entry point, and gives its output."""
    monkeypatch.chdir(tmp_path)
    main = entry_points(group="console_scripts")["napari-egsis"].load()

    def command(line, status=0):
        monkeypatch.setattr(sys, "argv", ["napari-egsis", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = "".join(capsys.readouterr())
        assert stop.value.code == status, printed
        return printed

    return command


@pytest.fixture
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, processes=False, **options) as running:
        yield running
