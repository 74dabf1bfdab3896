"""Plate maps as people type them."""

import openpyxl
import pydantic
import pytest

from napari_egsis.errors import InputError
from napari_egsis.io.plate_map import PlateMap, read_plate_map

WELLS = (("A01", ("DMSO", "0")), ("A02", ("taxol", "0.5")), ("B02", ("taxol", "10")))


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "map.csv").write_bytes(text.replace("/", "\r\n").encode())
        return read_plate_map(tmp_path / "map.csv")

    return read


def workbook(path, merged=(), **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    for cells in merged:
        book.worksheets[1].merge_cells(cells)
    book.save(path)
    return path


@pytest.mark.parametrize(
    "text",
    [
        "well,drug,dose/A1,DMSO,0/a02,taxol,.5/B-2,taxol,1e+1",
        "\ufeffPlate of Monday//Well ID;drug;dose/B02; taxol ;10,0/A01;DMSO;0//A02;taxol;0,50/End",
        "Row\tCol\tdrug\tdose/A\t1\tDMSO\t0/1\t2\ttaxol\t0.5/b\t2.0\ttaxol\t10/C\t1\t\t",
        "drug,Puits,dose/DMSO,A1,0/taxol,A2,0.5/taxol,B2,10/taxol,B2,10.0",
        "well,drug,dose/A1,\uff24MSO,\uff10/A2,taxol\0,0.5/B2,taxol,10/Total,,10.5",
        "drug,1,2/A,DMSO,taxol/B,,taxol//dose,1,2/A,0,0.5/B,,10",
        "My plate/drug:/,,01,02/,a,DMSO,taxol/,b,,taxol/dose/,,1,2/,A,0,0.5/,B,n.a.,10",
        "drug,,,,dose/,1,2,,,1,2/A,DMSO,taxol,,A,0,0.5/B,,taxol,,B,,10",
        "drug/1,2/A,DMSO,taxol/B,,taxol/dose/1,2/A,0,0.5/B,,10",
    ],
)
def test_lists_and_grids_give_the_same_map(read, text):
    assert read(text) == PlateMap(("drug", "dose"), WELLS, "map.csv")


def test_a_grid_of_384_wells_whose_values_look_like_column_numbers(read):
    numbers = ",".join(map(str, range(1, 25)))
    table = read("/".join(f"{row},{numbers}" for row in ["", *"ABCDEFGHIJKLMNOP"])).table()
    assert table["treatment"].tolist() == list(range(1, 25)) * 16
    assert table["well"].iloc[-1] == "P24"


def test_each_sheet_gives_a_column_and_merged_cells_fill_their_wells(tmp_path):
    drug = [["Experiment 5"], [None, 1, 2], ["A", "DMSO", "taxol"], ["B"]]
    dose = [["Experiment 5"], [None, 1, 2], ["A", 0, 0.5], ["B", None, 10]]
    path = workbook(tmp_path / "a.xlsx", ["A1:C1", "C3:C4"], drug=drug, dose=dose, notes=[["Hi"]])
    assert read_plate_map(path) == PlateMap(("drug", "dose"), WELLS, "a.xlsx")


def test_numbers_become_numbers_and_codes_stay_text(read):
    found = read("well,dose,code,clone,amount/A1,1.250,007,4E10,1 µM/A2,NA,12,2,0")
    assert found.table().iloc[0].tolist() == ["A01", 1.25, "007", "4E10", "1 µM"]
    stored = pydantic.TypeAdapter(PlateMap)
    assert {stored.validate_json(stored.dump_json(found))} == {found}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("well,dose/A1,1/A01,2", "A01 has two values of dose: '1' in cell B2 and '2' in cell B3"),
        ('well,dose/A1,10/A2,"1,000"', "1,000 in cell B3 may mean 1 or 1000"),
        ("well;dose/A1;2.500", "2.500 in cell B2 may mean 2.5 or 2500"),
        ("plate,well,dose/p1,A1,1/p2,A2,1", "second plate, p2, starts at cell A3"),
        ("Plate 1,1,2/A,x,y/Plate 2,1,2/A,x,z", "second plate, Plate 2, starts at cell A3"),
        (",1,2/A,x,y/,1,2/A,1,2", "give each grid a title"),
        ("well,dose/A1-A6,1", "'A1-A6' in cell A2 is no well"),
        ("well,dose/A1,1/,2", "cell A3 is no well"),
        ("well,dose/A1,0,5", "'5' in cell C2 has no heading"),
        (",1,2/A,0,5,1", "'1' in cell D2 has no column number"),
        (",1,2/A,x,y/,3,4", "beside cell A3 have no row letter"),
        (",1,2,x,4/A,a,b,c,d", "column number in cell D1"),
        ("drug,x,2/A,a,b/dose,1,2/A,1,2", "row at cell A2 has no column numbers"),
        ("well,dose/A1,#REF!", "cell B2 gave #REF!"),
        ("well,dose,dose/A1,1,2", "again in cell C1"),
        ("A1,x/A2,y", "without headings"),
        ("name,age/Ann,3", "No well with a value"),
        ("", "No well with a value"),
    ],
)
def test_a_doubtful_map_is_refused_with_its_cell(read, text, message):
    with pytest.raises(InputError, match=f"map.csv: .*{message}"):
        read(text)


def test_likely_slips_are_named(read):
    assert read("well,drug,dose/A1,DMSO,1/A2,dmso,2/A3,taxol,1O").doubts() == [
        "The plate map has both 'DMSO' and, in A02, 'dmso'.",
        "The plate map's dose is text, since well A03 has '1O'.",
    ]


def test_unreadable_files_and_formulas_without_results_are_refused(tmp_path):
    with pytest.raises(InputError, match="formula in cell B2 of the sheet a"):
        read_plate_map(workbook(tmp_path / "a.xlsx", a=[["well", "dose"], ["A1", "=1/2"]]))
    for name, message in [("b.csv", "Save it as CSV UTF-8"), ("b.xlsx", "cannot be read")]:
        (tmp_path / name).write_bytes("well,dose\nA1,1 µM".encode("cp1252"))
        with pytest.raises(InputError, match=message):
            read_plate_map(tmp_path / name)
