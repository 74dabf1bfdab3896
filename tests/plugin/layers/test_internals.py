"""What `plugin/layers/internals.py` assumes of napari. If one of these fails, mend that file."""

import inspect
import re
from importlib.metadata import version

import numpy as np
import pytest
from napari.layers import Labels, Tracks
from napari.utils._proxies import PublicOnlyProxy
from napari.utils._test_utils import read_only_mouse_event
from napari.utils.interactions import mouse_press_callbacks, mouse_release_callbacks
from napari.utils.key_bindings import KeymapHandler

from napari_egsis.plugin.layers import internals
from napari_egsis.plugin.segment.shortcuts import REDO, UNDO
from tests.support import ROOT

CHANGED = f"napari {version('napari')} has changed. Mend plugin/layers/internals.py: "


def dab(layer):
    layer.mode, layer.selected_label = "paint", 2
    for send, kind in ((mouse_press_callbacks, "press"), (mouse_release_callbacks, "release")):
        send(layer, read_only_mouse_event(type=f"mouse_{kind}", position=(9, 9), button=1))


WAYS = {
    "mouse": dab,
    "paint": lambda layer: layer.paint((9, 9), 2),
    "keywords": lambda layer: layer.paint(coord=(9, 9), new_label=2),
    "triangle": lambda layer: layer.paint_polygon([(2, 2), (2, 15), (12, 15)], 2),
    "rectangle": lambda layer: layer.paint_polygon([(2, 2), (2, 15), (8, 15), (8, 2)], 2),
    "data_setitem": lambda layer: layer.data_setitem((np.arange(20), np.arange(20)), 2),
}


@pytest.mark.parametrize(("name", "parameter"), internals.PAINTING.items())
def test_the_painting_methods_have_their_parameters(name, parameter):
    assert hasattr(Labels, name), f"{CHANGED}Labels has no {name}."
    found = inspect.signature(getattr(Labels, name)).parameters
    assert parameter in found, f"{CHANGED}Labels.{name} has no {parameter}."


@pytest.mark.parametrize("paint", WAYS.values(), ids=WAYS)
def test_the_paint_event_tells_all_that_was_painted(paint):
    paint(blank := Labels(np.zeros((20, 20), np.uint8)))
    before = np.ones((20, 20), np.uint8)
    before[:, 9:] = 2
    layer, events, told = Labels(before.copy()), [], np.zeros_like(before)
    layer.events.paint.connect(events.append)
    internals.report_all_painting(layer)
    paint(layer)
    try:
        for index, mask, labels in (one for e in events for one in internals.painted_in(e)):
            region = told[index]
            region[mask] = labels
            told[index] = region
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        pytest.fail(f"{CHANGED}its paint event has another form ({error}).")
    assert blank.data.any()
    assert np.array_equal(told, blank.data), f"{CHANGED}its paint event misses pixels."
    assert np.array_equal(layer.data, np.where(told, 2, before))


def test_the_keys_for_undo_and_redo_call_the_layers_methods():
    layer, keys, calls = Labels(np.zeros((4, 4), np.uint8)), KeymapHandler(), []
    keys.keymap_providers.append(layer)
    internals.redirect_history(layer, lambda: calls.append("undo"), lambda: calls.append("redo"))
    for shortcut in (UNDO, REDO):
        keys.press_key(shortcut)
    assert calls == ["undo", "redo"], f"{CHANGED}its keys do not call Labels.undo and redo."


def test_a_restored_layer_paints_and_undoes_by_itself():
    layer = Labels(np.zeros((20, 20), np.uint8))
    internals.redirect_history(layer, pytest.fail, pytest.fail)
    internals.report_all_painting(layer)
    internals.restore_methods(layer)
    layer.paint((9, 9), 2)
    assert layer.data[9, 9] == 2
    layer.undo()
    assert not layer.data.any()


def test_a_tracks_layer_takes_the_tracks_of_another(viewer):
    points = np.array([(1, 0, 5, 5), (2, 1, 3, 5), (3, 1, 8, 9)])
    layer, new = viewer.add_tracks(points[:1]), Tracks(points, graph={2: [1], 3: [1]})
    internals.take_tracks(layer, new, np.ones((3, 4)))
    for name in ("data", "graph", "features", "track_connex", "graph_connex", "track_times"):
        np.testing.assert_array_equal(getattr(layer, name), getattr(new, name), CHANGED + name)
    np.testing.assert_array_equal(layer.extent.data, new.extent.data, f"{CHANGED}the extent")


def test_a_docks_proxy_gives_up_the_viewer(viewer):
    for given in (viewer, PublicOnlyProxy(viewer)):
        assert internals.without_proxy(given) is viewer, f"{CHANGED}its proxy has another form."


def test_no_other_file_uses_private_names_of_napari():
    private = re.compile(r"napari[\w.]*(\.| import )_|__wrapped__|(layer|viewer|window)s?\._[a-z]")
    files = (ROOT / "src").rglob("*.py")
    assert [path.name for path in files if private.search(path.read_text("utf-8"))] == [
        "internals.py"
    ]
