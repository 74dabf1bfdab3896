import json

from tests.support import write_two_results


def test_a_blind_comparison(user, tmp_path):
    dock = user.open_dock("Blind comparison")
    user.press(dock.start)
    assert "Fill in 'data set'" in dock.problem.text.value
    for edit, path in zip(dock.paths, write_two_results(tmp_path, "ab"), strict=True):
        edit.value = path
    user.press(dock.start)
    for count in (1, 2):
        assert {layer.name.split()[0] for layer in user.viewer.layers} == {"left", "right"}
        left_is_good = user.viewer.layers["left mask"].data[30, 16] == 2
        user.press(dock.sides["left" if left_is_good else "right"])
        assert len(json.loads(path.read_text())["choices"]) == count
    assert "(good) won 2 of 2" in dock.status.value
    assert not user.viewer.layers
