import numpy as np
import pandas as pd
import pytest

from napari_egsis.errors import InputError
from napari_egsis.measuring.tracks import track_table

NAN = np.nan
TIMES = np.array([0, 10, 30, 60, 100, 150, 210])


def family():
    """1 divides into 2 and 3, and 2 into 4 and 5. 3 skips a frame, and 6 is its only child."""
    rows = [
        *((1, 0, 0, 0, 0), (1, 1, 0, 3, 4)),
        *((2, 2, 1, 0, 0), (2, 3, 1, 0, 3), (2, 4, 1, 4, 3)),
        *((3, 2, 1, 9, 9), (3, 4, 1, 9, 9)),
        *((4, 5, 2, 1, 1), (5, 6, 2, 2, 2), (6, 6, 3, 9, 9)),
    ]
    table = pd.DataFrame(rows, columns=["id", "frame", "predecessor", "centroid_y", "centroid_x"])
    return table.assign(time_seconds=TIMES[table["frame"]], area=np.arange(10.0))


def check(table, **columns):
    for name, values in columns.items():
        np.testing.assert_allclose(table[name].to_numpy(float), values, err_msg=name)


def test_tracks_agree_with_a_calculation_by_hand():
    table = track_table(family().sample(frac=1, random_state=0))
    check(table, id=[1, 2, 3, 4, 5, 6], parent=[0, 1, 1, 2, 2, 3], family=[1] * 6)
    check(table, first_frame=[0, 2, 2, 5, 6, 6], last_frame=[1, 4, 4, 5, 6, 6])
    check(table, generation=[0, 1, 1, 2, 2, 1], divides=[1, 1, 0, 0, 0, 0])
    check(table, detections=[2, 3, 2, 1, 1, 1], duration=[10, 70, 70, 0, 0, 0])
    check(table, path_length=[5, 7, 0, NAN, NAN, NAN], speed=[0.5, 0.1, 0, NAN, NAN, NAN])
    check(table, displacement=[5, 5, 0, NAN, NAN, NAN], straightness=[1, 5 / 7, *[NAN] * 4])
    check(table, cell_cycle_time=[NAN, 120, *[NAN] * 4], mean_area=[0.5, 3, 5.5, 7, 8, 9])
    assert set(table["time_unit"]) == {"second"}


def test_images_and_planes_have_their_own_tracks_and_times():
    timed = family().assign(image="b", plane=0)
    untimed = family().drop(columns="time_seconds").assign(image="a", plane=1)
    unrelated = untimed.drop(columns="predecessor").assign(plane=2)
    still = timed[:1].drop(columns="frame").assign(image="c")
    table = track_table(pd.concat([timed, unrelated, still, untimed]))
    own = table[table["id"] == 2]
    assert own["time_unit"].tolist() == ["second", "frame", "frame"]
    check(own, plane=[0, 1, 2], cell_cycle_time=[120, 3, NAN], speed=[0.1, 3.5, 3.5])
    check(own, family=[1, 1, 2], generation=[1, 1, 0])
    assert len(table) == 18


def test_filters_choose_tracks_and_change_none_of_their_numbers():
    detections = family()
    table = track_table(detections, detections["area"].isin([3, 7]).to_numpy())
    whole = track_table(detections).iloc[[1, 3]].reset_index(drop=True)
    pd.testing.assert_frame_equal(table.drop(columns="filtered_out"), whole)
    check(table, filtered_out=[2, 0])


def test_a_birth_before_the_first_frame_gives_no_cycle_time():
    table = track_table(family().query("frame > 2"))
    check(table, id=[2, 3, 4, 5, 6], family=[1] * 5, generation=[1, 1, 2, 2, 1])
    assert table["cell_cycle_time"].isna().all()


def test_a_volume_with_huge_ids_and_changing_classes():
    ids = np.array([2**63 + 1] * 3 + [2**63 + 2], np.uint64)
    detections = pd.DataFrame({"id": ids, "frame": [0, 1, 2, 0], "class": list("abba")})
    steps = np.array([0, 1, 2, 0])
    table = track_table(
        detections.assign(centroid_z=6 * steps, centroid_y=2 * steps, centroid_x=3 * steps)
    )
    assert table["id"].tolist() == table["family"].tolist() == ids[2:].tolist()
    assert table["class"].tolist() == ["b", "a"]
    check(table, speed=[7, NAN])


def test_no_detections_give_the_same_columns():
    detections = family().assign(**{"class": "cell"}, image="a")
    assert list(track_table(detections[:0])) == list(track_table(detections))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop(columns="frame"), "time-lapse"),
        (lambda table: pd.concat([table, table[2:3]]), "id 2 has two rows in frame 2"),
        (lambda table: table.replace({"predecessor": {0: 2}}), "track [12] is its own ancestor"),
        (lambda table: table.replace({"predecessor": {3: 6}}), "track 6 is its own ancestor"),
    ],
)
def test_tables_that_are_no_lineage_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        track_table(change(family()))
