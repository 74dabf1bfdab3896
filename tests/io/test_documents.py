import csv

import pandas as pd
import pytest

import napari_egsis as egsis
from napari_egsis.io.tables import write_csv

HEAD = '{"format": "napari-egsis settings", "version": 1'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_settings_as_notepad_saves_them(tmp_path, encoding):
    path, settings = tmp_path / "s.json", egsis.Settings(sigma=1.5, model="C:\\modèles")
    egsis.write_settings(path, settings)
    path.write_text(path.read_text(), encoding, newline="\r\n")
    assert egsis.read_settings(path) == settings


def test_omitted_settings_have_their_methods_defaults(tmp_path):
    (tmp_path / "s.json").write_text(HEAD + ', "method": "thesis", "superpixels": 50}')
    assert egsis.read_settings(tmp_path / "s.json") == egsis.Settings.thesis(superpixels=50)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not valid JSON"),
        (HEAD + ",}", "line 1 column"),
        ('{"superpixels": 5}', 'lacks the entry "format"'),
        (HEAD + "0}", "version is 10"),
        (HEAD + ', "superpixel": 5}', "no setting 'superpixel'"),
        (HEAD + ', "sigma": "0,5"}', "sigma must be a number"),
        (HEAD + ', "sigma": 1, "sigma": 2}', "appears twice"),
        (HEAD + ', "model": "modèle"}', "Save it with the encoding UTF-8"),
    ],
)
def test_a_bad_settings_file(tmp_path, text, message):
    (tmp_path / "s.json").write_text(text, "cp1252")
    with pytest.raises(egsis.InputError, match=f"s.json.*{message}"):
        egsis.read_settings(tmp_path / "s.json")


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_csv(tmp_path / "t.csv", pd.DataFrame({"case": ["=1+1", "@é,x", "<b>"], "d": -1.5}))
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file))[1:] == [["'=1+1", "-1.5"], ["'@é,x", "-1.5"], ["<b>", "-1.5"]]
