"""The ids and names by which napari, and users' scripts, reach the plugin of 0.1.0 and 0.2.0."""

import pkgutil

import npe2
import pytest
from napari.components import ViewerModel

PLUGIN = "napari-egsis"
DOCKS = {
    "Segment": "workbench",
    "Objects": "objects",
    "Summary": "summary",
    "Metrics": "metrics",
    "Data set": "dataset",
    "Blind comparison": "comparison",
}
SAMPLES = {
    "photograph": ["coffee", "coffee seeds"],
    "textures": ["textures", "textures truth", "textures seeds"],
    "nuclei": ["nuclei", "nuclei truth", "nuclei seeds"],
    "two-channels": ["two channels", "two channels truth", "two channels seeds"],
    "time-lapse": ["time-lapse", "time-lapse truth", "time-lapse seeds"],
    "volume": ["volume", "volume truth", "volume seeds"],
}
WRITERS = {
    "write_ids": {".tif", ".tiff", ".png", ".ome.tif", ".ome.zarr", ".nii", ".nii.gz"},
    "write_mask": {".mask.png", ".mask.tif", ".mask.bmp"},
    "write_trimap": {".bmp"},
}


@pytest.fixture(scope="module")
def contributions():
    (manager := npe2.PluginManager.instance()).discover()
    return manager[PLUGIN].contributions


def test_each_command_id_leads_to_code(contributions):
    names = {command.id: command.python_name for command in contributions.commands}
    samples = [f"sample_{key.replace('-', '_')}" for key in SAMPLES]
    for name in ("open_case", "open_zarr", "read", *DOCKS.values(), *WRITERS, *samples):
        assert callable(pkgutil.resolve_name(names[f"{PLUGIN}.{name}"])), name


def test_the_docks_names(contributions):
    found = {widget.display_name: widget.command for widget in contributions.widgets}
    assert found.items() >= {name: f"{PLUGIN}.{id_}" for name, id_ in DOCKS.items()}.items()


@pytest.mark.parametrize(
    ("menu", "name", "title"),
    [
        ("napari/layers/measure", "objects", "Measure objects"),
        ("napari/file/io_utilities", "open_zarr", "Open OME-Zarr…"),
    ],
)
def test_the_menu_entries(contributions, menu, name, title):
    assert f"{PLUGIN}.{name}" in [entry.command for entry in contributions.menus[menu]]
    assert {one.id: one.title for one in contributions.commands}[f"{PLUGIN}.{name}"] == title


def test_the_file_types(contributions):
    read = {pattern for reader in contributions.readers for pattern in reader.filename_patterns}
    assert read >= {"*.bmp", "*.egsis", "*.ome.tif", "*.nii", "*.nii.gz", "*.nd2", "*.lif", "*.czi"}
    assert read >= {"*.dcm", "*.mrc", "*.svs", "*.lsm"}
    written = {writer.command: set(writer.filename_extensions) for writer in contributions.writers}
    for name, extensions in WRITERS.items():
        assert written[f"{PLUGIN}.{name}"] >= extensions


@pytest.mark.usefixtures("contributions")
@pytest.mark.parametrize("key", SAMPLES)
def test_each_sample_opens_by_its_key(key):
    layers = ViewerModel().open_sample(PLUGIN, key)
    assert [layer.name for layer in layers] == SAMPLES[key]
    assert layers[-1].metadata["egsis"]["role"] == "seeds"
