"""GEFF, checked against files and validators of its own library."""

import geff
import numpy as np
import pytest
import zarr
from geff.convert import from_ctc_to_geff
from geff.core_io import read_to_memory
from geff.validate.data import ValidationConfig
from geff.validate.segmentation import has_seg_ids_at_coords

from napari_egsis import InputError
from napari_egsis.io.lineage.geff_reader import read_geff
from napari_egsis.io.source.geometry import Axis, Geometry
from napari_egsis.io.source.image import Source
from napari_egsis.workflows.lineage import read_lineage
from tests.lineages import MOTHERS, graph, labels, lineage, mothers_in, write_graph, write_truth

pytestmark = pytest.mark.filterwarnings("ignore:`label_prop` was deprecated")
SIZED = Geometry((Axis("T", 5.0, "minute"), *(Axis(name, 0.5, "micrometer") for name in "YX")))
OBJECTS = Source((labels(),), SIZED)


@pytest.mark.parametrize("depth", [0, 3])
def test_an_export_is_valid_and_comes_back(tmp_path, depth):
    axes = SIZED.axes[0], *[Axis("Z", 2.0, "micrometer")] * bool(depth), *SIZED.axes[1:]
    own = lineage(labels(depth), geometry=Geometry(axes))
    own.tracks["class"] = ["mère", *["cell"] * 5]
    own.export(path := tmp_path / "a.geff")
    checks = ValidationConfig(graph=True, lineage=True, tracklet=True)
    found = read_to_memory(path, data_validation=checks)
    metadata, values = found["metadata"], {n: x["values"] for n, x in found["node_props"].items()}
    assert [(a.scale, a.scaled_unit) for a in metadata.axes] == [(a.step, a.unit) for a in axes]
    (related,) = metadata.related_objects
    places = np.column_stack([values[axis.name] for axis in metadata.axes]).tolist()
    stored = zarr.open_array(path / related.path)[...]
    assert has_seg_ids_at_coords(stored, places, values[related.node_prop].tolist())[0]
    assert (len(found["edge_ids"]), set(values["lineage_id"])) == (len(graph()[1]), {3, 20})
    np.testing.assert_array_equal(values["time_seconds"], 300 * values["t"])
    back = read_lineage(path / "nodes/ids/0")
    np.testing.assert_array_equal(back.labels, labels(depth))
    assert (mothers_in(back.tracks), back.geometry) == (MOTHERS, own.geometry)
    assert back.tracks["class"].tolist() == own.tracks["class"].tolist()


def test_a_graph_without_edges_or_nodes_is_valid(tmp_path):
    for count, pixels in enumerate([0 * labels(), labels() * (labels() == 5)]):
        lineage(pixels, {}).export(tmp_path / "a.geff")
        assert len(geff.read(tmp_path / "a.geff", backend="networkx")[0]) == count
    assert read_lineage(tmp_path / "a.geff").tracks["id"].tolist() == [5]


def test_the_librarys_conversion_of_ground_truth(tmp_path):
    truth, path = write_truth(tmp_path / "TRA"), tmp_path / "a.geff"
    from_ctc_to_geff(truth, path, tmp_path / "masks.zarr", tczyx=True, zarr_format=3)
    np.testing.assert_array_equal(read_lineage(path).labels, read_lineage(truth).labels)
    assert mothers_in(read_lineage(path).tracks) == {2: 1, 3: 1}
    with pytest.raises(InputError, match="did not write it"):
        lineage().export(path)
    (tmp_path / "masks.zarr").rename(tmp_path / "moved.zarr")
    with pytest.raises(InputError, match=r"masks\.zarr', are missing"):
        read_lineage(path)


def test_labels_with_an_id_per_node_become_tracks(tmp_path):
    (nodes, edges), pixels = graph(), labels()
    for node, frame, track in nodes[["t", "track"]].itertuples():
        pixels[frame][labels()[frame] == track] = node
    pixels[0, -1, -1] = 7
    root = zarr.open_group(tmp_path / "a.zarr", mode="w", zarr_format=2)
    stored = root.create_array("masks", data=pixels)
    related = [{"type": "labels", "path": "../masks", "node_prop": "label"}]
    options = {"related_objects": related, "track_node_props": {"tracklet": "track"}}
    write_graph(tmp_path / "a.zarr/tracks", nodes.assign(label=nodes.index), edges, **options)
    with pytest.warns(UserWarning, match=r"Objects without a node \(1\) were left out"):
        found = read_lineage(tmp_path / "a.zarr")
    np.testing.assert_array_equal(found.labels, labels())
    assert mothers_in(found.tracks) == MOTHERS
    stored[2] = 0
    with pytest.raises(InputError, match="node 101 has the label 101 in frame 2, which the labels"):
        read_lineage(tmp_path / "a.zarr")


def test_points_in_units_link_the_objects_under_them(tmp_path):
    nodes, edges = graph()
    nodes.loc[111, "y"] = 900
    points = (nodes[["t", "x", "y"]] * [300, 500, 500]).add_prefix("POSITION_")
    path = write_graph(tmp_path / "a.geff", points, np.fliplr(edges), ("second", "nanometer"))
    found = read_geff(path, OBJECTS)
    ids = dict(zip(labels()[:4].flat, found.labels.read()[:4].flat, strict=True))
    ids |= {7: found.labels.read()[5, 8, 20], 8: found.labels.read()[5, 8, 26]}
    assert found.mothers == {ids[n]: ids[mother] for n, mother in MOTHERS.items()}
    assert found.labels.read()[4, 7, 32] == 7 != ids[20]
    assert [note.split()[0] for note in found.notes] == ["Points", "Objects"]
    for objects, message in (
        (None, "only points"),
        (Source.of(labels(), "TYX"), "no pixel size"),
        (Source((labels()[:, ::-1],), SIZED), "Only . of its 13 points"),
        (Source((labels()[:4],), SIZED), "node 104 has POSITION_t = 1200, which is none"),
    ):
        with pytest.raises(InputError, match=message):
            read_geff(path, objects)


@pytest.mark.parametrize(
    ("edge", "message"),
    [
        ((102, 100), "Row 12 .* makes a cycle: 102 → 100 → 101 → 102"),
        ((102, 102), "Row 12 .* makes a cycle: 102 → 102"),
        ((999, 109), "Row 12 .* the unknown parent 999"),
        ((102, 109), "Row 12 .* from frame 3 to frame 0"),
        ((110, 102), "node 102 has the two parents 101 and 110"),
        (None, "Rows 1 and 2 of its nodes both have the id 100"),
    ],
)
def test_a_bad_edge_or_node_is_named(tmp_path, edge, message):
    nodes, edges = graph()
    nodes = nodes if edge else nodes.rename({101: 100})
    path = write_graph(tmp_path / "a.geff", nodes[["t", "y", "x"]], [*edges, edge or edges[0]])
    with pytest.raises(InputError, match=message):
        read_geff(path, OBJECTS)
