import sys

import numpy as np
import pytest
import tifffile

import napari_egsis as egsis
from tests.support import as_trimap, ball_scene, iou, read_labels, save, write_labels


@pytest.fixture(autouse=True)
def files(scene, tmp_path):
    save(tmp_path / "image.png", scene.image)
    save(tmp_path / "trimap.bmp", as_trimap(scene.seeds))
    save(tmp_path / "box.bmp", np.pad(np.full((48, 48), 128, np.uint8), [(6, 6), (8, 24)]))
    save(tmp_path / "turned.png", scene.seeds.T.copy())
    save(tmp_path / "blank.png", 0 * scene.seeds)
    egsis.write_settings(tmp_path / "s.json", egsis.Settings.thesis(12))


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ([], egsis.Settings()),
        (["--preset", "thesis", "--superpixels", 30], egsis.Settings.thesis(30)),
        (["--settings", "s.json", "--features", "gabor"], egsis.Settings.thesis(12, "gabor")),
        (["--superpixels", 9, "--no-refine"], egsis.Settings(superpixels=9, refine=False)),
    ],
)
def test_the_result_is_the_apis(run, scene, flags, settings):
    assert run("segment", "image.png", "trimap.bmp", "-o", "out.png", *flags).status == 0
    expected = egsis.segment(scene.image, scene.seeds, settings=settings)
    np.testing.assert_array_equal(read_labels("out.png"), expected)


def test_a_volume_with_channels_first_and_large_ids(run):
    image, seeds, truth = ball_scene()
    tifffile.imwrite("volume.tif", np.array([0 * image, image]))
    tifffile.imwrite("seeds.tif", np.array([0, 5, 70000])[seeds])
    flags = ("--channel-axis", 0, "--spacing", "1.2,1,1")
    assert run("segment", "volume.tif", "seeds.tif", "-o", "out.tif", *flags).status == 0
    assert iou(read_labels("out.tif") // 35000, truth) > 0.9


def test_a_box(run, scene):
    assert run("segment", "image.png", "box.bmp", "-o", "out.tif", "--box").status == 0
    assert iou(read_labels("out.tif"), scene.truth) > 0.95


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["box.bmp"], "add --box"),
        (["blank.png"], "There are no seeds"),
        (["turned.png"], "EXIF"),
        (["gone.png"], "gone.png cannot be read"),
        (["out.png"], "one of the inputs"),
        (["trimap.bmp", "--superpixels", 0], "superpixels must be"),
        (["trimap.bmp", "--spacing", "1;1"], "numbers with commas"),
        (["trimap.bmp", "--spacing", "6,1,1"], "spacing must be 2"),
        (["trimap.bmp", "--channel-axis", 7], "channel_axis 7"),
        (["trimap.bmp", "-o", "image.png/out.png"], "cannot be written"),
    ],
)
def test_bad_input_is_named_and_changes_no_file(run, tmp_path, arguments, message):
    (tmp_path / "out.png").write_text("earlier")
    status, _, err = run("segment", "-o", "out.png", "image.png", *arguments)
    assert status == 1
    assert message in err
    assert (tmp_path / "out.png").read_text() == "earlier"


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems always have a display.")
def test_the_viewer_says_that_it_needs_a_display(run):
    assert "needs a display" in run().err


@pytest.mark.parametrize(("line", "rest"), [(128, 0), (0, 1), (1, 0), (255, 0)])
def test_a_box_may_be_its_outline(run, scene, tmp_path, line, rest):
    drawn = np.full(scene.seeds.shape, rest, np.uint8)
    drawn[6:56, 8:60] = line
    drawn[7:55, 9:59] = rest
    image, box = save(tmp_path / "image.png", scene.image), save(tmp_path / "box.png", drawn)
    assert run("segment", image, box, "--box", "-o", "out.png").status == 0
    assert iou(read_labels("out.png"), scene.truth) > 0.98


def test_settings_that_differ_from_the_docks_are_named(run, dataset, scene):
    (dataset / "seeds/a.png").unlink()
    seeds, settings = dataset / "seeds/a.tif", {"reach": "image", "parting": 0.5}
    write_labels(seeds, scene.seeds, role="seeds", settings=settings)
    line = ("segment", dataset / "images/a.png", seeds, "-o", "a.tif")
    assert "seeds: reach=image." in run(*line).err
    assert "other settings" not in run(*line, "--reach", "image").err
    assert "seeds: parting=0.5." in run(*line, "--objects").err
    assert "seeds: reach=image." in run("batch", dataset, "-o", "out").err
