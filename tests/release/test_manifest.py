"""The ids and names by which napari, and users' scripts, reach release 0.1.0's plugin."""

import pkgutil

import npe2
import pytest
from napari.components import ViewerModel

PLUGIN = "napari-egsis"
DOCKS = {
    "Segment": "workbench",
    "Objects": "objects",
    "Metrics": "metrics",
    "Data set": "dataset",
    "Blind comparison": "comparison",
}
SAMPLES = {
    "photograph": ["coffee", "coffee seeds"],
    "textures": ["textures", "textures truth", "textures seeds"],
    "nuclei": ["nuclei", "nuclei truth", "nuclei seeds"],
    "volume": ["volume", "volume truth", "volume seeds"],
}
WRITERS = {
    "write_ids": {".tif", ".tiff", ".png"},
    "write_mask": {".mask.png", ".mask.tif", ".mask.bmp"},
    "write_trimap": {".bmp"},
}


@pytest.fixture(scope="module")
def contributions():
    (manager := npe2.PluginManager.instance()).discover()
    return manager[PLUGIN].contributions


def test_each_command_id_leads_to_code(contributions):
    names = {command.id: command.python_name for command in contributions.commands}
    for name in ("open_case", "read", *DOCKS.values(), *WRITERS, *(f"sample_{s}" for s in SAMPLES)):
        assert callable(pkgutil.resolve_name(names[f"{PLUGIN}.{name}"])), name


def test_the_docks_names(contributions):
    found = {widget.display_name: widget.command for widget in contributions.widgets}
    assert found.items() >= {name: f"{PLUGIN}.{id_}" for name, id_ in DOCKS.items()}.items()


def test_the_file_types(contributions):
    read = {pattern for reader in contributions.readers for pattern in reader.filename_patterns}
    assert read >= {"*.bmp", "*.egsis"}
    written = {writer.command: set(writer.filename_extensions) for writer in contributions.writers}
    for name, extensions in WRITERS.items():
        assert written[f"{PLUGIN}.{name}"] >= extensions


@pytest.mark.usefixtures("contributions")
@pytest.mark.parametrize("key", SAMPLES)
def test_each_sample_opens_by_its_key(key):
    layers = ViewerModel().open_sample(PLUGIN, key)
    assert [layer.name for layer in layers] == SAMPLES[key]
    assert layers[-1].metadata["egsis"]["role"] == "seeds"
