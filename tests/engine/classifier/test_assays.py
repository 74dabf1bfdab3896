"""Classes that differ in brightness keep their counts from a negative control to a positive one."""

import numpy as np
import pytest
import tifffile
from scipy import ndimage
from skimage import data as pictures
from skimage.segmentation import expand_labels

import napari_egsis as egsis
from tests.assay import CELLS, CENTRES, SHAPE, clouds, dabs, marked, positives, stained
from tests.support import disc

DOSES = (0, 1, 12, 24, 25)
MITOSIS = {
    2: [(63, 201), (140, 442), (309, 366), (361, 133), (431, 486)],
    3: [(87, 128), (255, 463), (379, 62), (453, 461)],
}
"""The centres of some nuclei in the real assay, without and with the marker."""
no_warning = pytest.mark.filterwarnings("error::UserWarning")


def one_stain(count, dim=300):
    return stained(np.where(positives(count), 1500, dim), count)


def two_colors(count):
    return np.dstack([one_stain(count, 0), stained(900 * ~positives(count))])


def in_the_cytoplasm(count):
    rings = expand_labels(CELLS, 4) * (CELLS == 0)
    marker = np.append(0, np.where(positives(count), 1500.0, 150))[rings]
    return np.dstack([stained(1000, count), ndimage.gaussian_filter(marker, 1) + stained(0, 1)])


ASSAYS = {
    "a marker": marked,
    "a marker that negative cells lack": lambda count: marked(count, 0),
    "a marker that is only twice as bright": lambda count: marked(count, 750),
    "one stain": one_stain,
    "two colors": two_colors,
    "a marker in the cytoplasm": in_the_cytoplasm,
}


@no_warning
@pytest.mark.parametrize("painted", [(3,), (22,), (0, 25)])
@pytest.mark.parametrize("name", ASSAYS)
def test_every_cell_has_its_class_at_every_dose(name, painted):
    well = ASSAYS[name]
    classifier = egsis.fit(list(map(well, painted)), list(map(dabs, painted)))
    for count in DOSES:
        assert np.array_equal(classifier.predict(well(count))[CENTRES], 2 + positives(count))
        assert classifier.predict_objects(well(count)).max() == 25
    assert not classifier.predict_objects(np.stack([stained(0)] * classifier.channels, -1)).any()


def confluent(level):
    """Grainy cells that touch on all sides, so that next to no background shows."""
    y, x = np.indices(SHAPE)
    grain = 1 + 0.1 * clouds(1.5)
    cells = level * grain * (np.hypot(y % 18 - 8.5, x % 18 - 8.5) < 9)
    return ndimage.gaussian_filter(cells, 1) + stained(0), np.s_[9:160:18, 9:160:18]


@pytest.mark.filterwarnings("ignore:This image's result may be wrong")
@pytest.mark.parametrize(("level", "label"), [(500, 2), (1500, 3)])
def test_a_confluent_well_keeps_its_class(level, label):
    image, centres = confluent(level)
    assert (egsis.fit([one_stain(12, 500)], [dabs(12)]).predict(image)[centres] == label).all()


@pytest.mark.parametrize("count", [0, 12, 25])
@pytest.mark.parametrize("exposure", [0.4, 2])
def test_an_exposure_that_scales_the_background_and_the_dna_is_divided_out(count, exposure):
    noise = np.dstack([stained(0, 1), stained(0, 2)]) - 200
    image = exposure * ndimage.gaussian_filter(1.0 * marked(count, 500), (0.7, 0.7, 0)) + noise
    labels = egsis.fit([marked(12, 500)], [dabs(12)]).predict(image)
    assert np.array_equal(labels[CENTRES], 2 + positives(count))


@pytest.mark.filterwarnings("ignore:This image's result may be wrong")
@pytest.mark.parametrize("glow", [-140, 500])
def test_another_background_alone_changes_no_class(glow):
    classifier = egsis.fit([one_stain(12, 500)], [dabs(12)])
    for count in (0, 25):
        labels = classifier.predict(one_stain(count, 500) + glow)
        assert np.array_equal(labels[CENTRES], 2 + positives(count))


def photographed(image, haze=0, exposure=1):
    """By a camera with an offset of 100, and shot noise on a background of 40."""
    light = ndimage.gaussian_filter(image - 200.0, (0.7, 0.7, 0)).clip(0) + 40 + haze
    return 100 + np.random.default_rng(0).poisson(exposure * light)


@pytest.mark.filterwarnings("ignore:This image's result may be wrong")
@pytest.mark.parametrize("well", [lambda n: marked(n, 500), lambda n: one_stain(n, 500)[..., None]])
def test_haze_that_raises_the_background_and_its_noise_alike_is_no_gain(well):
    classifier = egsis.fit([photographed(well(12))], [dabs(12)], channel_axis=-1)
    for haze in (60, 120, 200):
        for count in (12, 25):
            labels = classifier.predict(photographed(well(count), haze))
            assert np.array_equal(labels[CENTRES], 2 + positives(count))


@pytest.mark.parametrize("count", [0, 12, 25])
def test_the_dna_shows_a_gain_or_an_exposure_that_the_offset_hides(count):
    classifier, well = egsis.fit([photographed(marked(12, 500))], [dabs(12)]), marked(count, 500)
    image = photographed(well)
    for other in (2 * image, 4 * image - 300, image / 500 - 1, photographed(well, exposure=0.2)):
        assert np.array_equal(classifier.predict(other)[CENTRES], 2 + positives(count))


def test_the_classes_of_a_photograph_bear_another_exposure():
    image, seeds = pictures.coffee()[::2, ::2], np.zeros((200, 300), np.uint8)
    seeds[10:190, [10, 11, 286, 287]], seeds[68:75, 120:165] = 1, 2
    seeds[140:165, 65:70], seeds[175:178, 110:150], seeds[25:28, 125:165] = 3, 3, 4
    classifier = egsis.fit([image], [seeds])
    assert np.mean(classifier.predict(image * 2.0 // 3) == classifier.predict(image)) > 0.98


@no_warning
@pytest.mark.parametrize("lamp", [1, 0.7])
def test_brown_and_blue_nuclei(lamp):
    def slide(count, light=1):
        blue = stained(np.where(positives(count), 400, 700), count) - 200
        brown = stained(800 * positives(count), count + 50) - 200
        density = np.dstack([blue, brown]) @ [[0.65, 0.7, 0.29], [0.27, 0.57, 0.78]]
        return light * 235 * np.exp(-density / 700)

    classifier = egsis.fit([slide(12)], [dabs(12)])
    for count in DOSES:
        assert np.array_equal(classifier.predict(slide(count, lamp))[CENTRES], 2 + positives(count))


def test_a_class_that_is_ten_times_dimmer_than_its_neighbors():
    among_dim, mixed = (egsis.fit([one_stain(n, 150)], [dabs(n)]) for n in (3, 12))
    for count in DOSES:
        assert np.array_equal(mixed.predict(one_stain(count, 150))[CENTRES], 2 + positives(count))
        assert mixed.predict_objects(one_stain(count, 150)).max() == 25
    assert among_dim.predict_objects(one_stain(12, 150)).max() == 25


@no_warning
@pytest.mark.parametrize("well", [marked, one_stain])
@pytest.mark.parametrize("scale", [1 / 65535, 0.2, 5])
def test_stored_values_of_another_scale_give_the_same_classes(well, scale):
    classifier = egsis.fit([well(12)], [dabs(12)])
    for count in (0, 12, 25):
        labels = classifier.predict(well(count) * scale)
        assert np.array_equal(labels[CENTRES], 2 + positives(count))


@pytest.mark.parametrize("exposure", [0.2, 5])
@pytest.mark.parametrize("count", [0, 20])
def test_all_cells_are_found_at_another_exposure_with_the_same_noise(exposure, count):
    classifier = egsis.fit([one_stain(12)], [dabs(12)])
    image = stained(exposure * np.where(positives(count), 1500, 300))
    assert egsis.score_objects(classifier.predict_objects(image), CELLS).f1 == 1


@no_warning
@pytest.mark.parametrize("well", [marked, one_stain])
@pytest.mark.parametrize("painted", [3, 22])
def test_negative_cells_that_were_painted_as_background_stay_background(well, painted, tmp_path):
    path = tmp_path / "positive.classifier"
    egsis.write_classifier(path, egsis.fit([well(painted)], [dabs(painted, 1, 2)]))
    classifier = egsis.read_classifier(path)
    for count in DOSES:
        assert np.array_equal(classifier.predict(well(count))[CENTRES], 1 + positives(count))
        assert classifier.predict_objects(well(count)).max() == count


def test_faint_debris_that_was_painted_as_background_leaves_a_dim_image_its_cells():
    image, seeds = stained(1500), dabs(25, positive=2)
    for place in ((69, 37), (101, 69), (133, 101)):
        image[disc(SHAPE, place, 3)] += 450
        seeds[disc(SHAPE, place, 2)] = 1
    assert egsis.fit([image], [seeds]).predict_objects(stained(300)).max() == 25


def test_classes_of_one_brightness_bear_another_exposure():
    def grainy(count, level):
        grain = np.random.default_rng(count).normal(0, 0.3 * level, SHAPE)
        return stained(level, count) + grain * np.append(False, positives(count))[CELLS]

    labels = egsis.fit([grainy(12, 1500)], [dabs(12)]).predict(grainy(7, 400))
    assert np.array_equal(labels[CENTRES], 2 + positives(7))


def with_stray_marker(count):
    """A blob of the marker alone lies where one cell is missing."""
    image = marked(count)
    image[..., 0][ndimage.binary_dilation(CELLS == 25, iterations=4)] = 200
    image[..., 1][CELLS == 25] = 1700
    return image


def test_a_marker_that_some_classes_lack_finds_no_objects():
    assert egsis.fit([marked(12)], [dabs(12)]).predict_objects(with_stray_marker(5)).max() == 24


def test_only_the_chosen_channels_find_objects(tmp_path):
    arguments, dna = ([marked(25)], [dabs(25, positive=2)]), egsis.Settings(channels="1")
    assert egsis.fit(*arguments).predict_objects(with_stray_marker(25)).max() == 25
    egsis.write_classifier(tmp_path / "c", egsis.fit(*arguments, settings=dna))
    classifier = egsis.read_classifier(tmp_path / "c")
    assert (classifier.channels, classifier.predict_objects(with_stray_marker(25)).max()) == (2, 24)


def test_the_other_channels_still_tell_the_classes():
    classifier = egsis.fit([marked(12, 750)], [dabs(12)], settings=egsis.Settings(channels="1"))
    labels = classifier.predict(with_stray_marker(5))[CENTRES]
    assert np.array_equal(labels, np.append(2 + positives(5)[:-1], 1))


@pytest.mark.parametrize("call", [egsis.segment, egsis.segment_objects])
def test_a_chosen_channel_gives_what_that_channel_alone_gives(call):
    image, seeds = with_stray_marker(5), dabs(5, 2, 2)
    chosen = call(image, seeds, settings=egsis.Settings(channels=" 2 "))
    assert np.array_equal(chosen, call(image[..., 1], seeds))
    assert not np.array_equal(chosen, call(image, seeds))


def test_a_time_lapse_is_followed_on_the_chosen_channel():
    frames, seeds = np.array([marked(0), marked(25)]), {0: dabs(25, positive=2)}
    chosen = egsis.track(frames, seeds, settings=egsis.Settings(channels="1"))
    assert np.array_equal(chosen, egsis.track(frames[..., 0], seeds))


@pytest.mark.parametrize("choice", ["0", "3", "DAPI", "1;2"])
def test_a_channel_that_the_image_lacks_is_refused(choice):
    with pytest.raises(egsis.InputError, match=r"no channel .* a number from 1 to 2"):
        egsis.fit([marked(3)], [dabs(3)], settings=egsis.Settings(channels=choice))


def test_a_list_of_channels_is_refused_since_it_could_count_from_0():
    with pytest.raises(egsis.InputError, match="numbers from 1"):
        egsis.Settings(channels=[1])


@pytest.mark.parametrize("ids", [(2, 3, 4, 5, 6), (1, 2, 3, 4, 5), (2, 3, 2, 3, 3)])
def test_dabs_without_a_background_are_refused(ids):
    seeds = np.append(0, np.pad(ids, (0, 20)))[ndimage.grey_erosion(CELLS, 7)]
    with pytest.raises(egsis.InputError, match="No stroke lies on the background"):
        egsis.segment_objects(one_stain(12), seeds)


def test_a_fit_refuses_an_id_per_dab_and_dim_cells_as_the_only_background():
    seeds = dabs(12) * (dabs(12) > 1)
    for painted in (ndimage.label(seeds)[0], seeds - (seeds > 0)):
        with pytest.raises(egsis.InputError, match="No stroke lies on the background"):
            egsis.fit([one_stain(12)], [painted])


def test_background_strokes_that_cross_blobs_of_tissue_are_accepted(data):
    image, classes = (
        tifffile.imread(data / f"classes/colon/{part}/05.tif") for part in ("images", "classes")
    )
    seeds = np.where(ndimage.binary_erosion(classes > 1, iterations=4), classes, 0)
    seeds[100::150] = ~ndimage.binary_dilation(classes > 0, iterations=4)[100::150]
    assert len(egsis.fit([image], [seeds]).classes) == 4


def test_the_lowest_id_is_the_background_if_it_lies_there():
    assert egsis.segment_objects(one_stain(12), dabs(12) * 5).max() == 25


@no_warning
@pytest.mark.parametrize("channels", ["", "1"])
def test_mitotic_cells_are_counted_with_and_without_any(data, channels):
    """The truth is the marker's mean in each nucleus, between whose two modes lies a wide gap."""
    image = np.dstack(
        [tifffile.imread(path) for path in sorted((data / "assays/mitosis").iterdir())]
    )
    seeds = np.zeros(image.shape[:2], np.uint8)
    seeds[20:23, 230:380] = seeds[200:203, 20:190] = seeds[150:230, 300:303] = 1
    for label, places in MITOSIS.items():
        for place in places:
            seeds[disc(seeds.shape, place, 3)] = label
    classifier = egsis.fit([image], [seeds], settings=egsis.Settings(channels=channels))
    objects, labels = classifier.predict_objects(image), classifier.predict(image)
    table = egsis.measure(objects, image)
    mitotic = ndimage.mean(labels == 3, objects, table["id"]) > 0.5
    assert 300 < len(table) < 380
    assert mitotic[table["intensity_mean_2"] > 37].all()
    assert not mitotic[table["intensity_mean_2"] < 20].any()
    assert mitotic.sum() >= 19
    control = image[130:300, :320]
    assert classifier.predict_objects(control).max() > 15
    assert 3 not in classifier.predict(control)
    # The mirrored background repeats a faint speck, which outnumbers the few nuclei.
    empty = np.pad(image[200:260, 20:150], ((0, 452), (0, 382), (0, 0)), "symmetric")
    for count in (2, 5):
        ids = [objects[place] for place in MITOSIS[2][:count]]
        kept = ndimage.binary_dilation(np.isin(objects, ids), iterations=2)[..., None]
        assert classifier.predict_objects(np.where(kept, image, empty)).max() in (count, count + 1)
    dimmer = classifier.predict((image / 5).round().astype(np.uint8))
    assert np.sum((ndimage.mean(dimmer == 3, objects, table["id"]) > 0.5) != mitotic) <= 1
    with pytest.warns(UserWarning, match="channels 1 and 2 seem to be swapped"):
        classifier.predict(image[..., [1, 0, 2]])


@pytest.mark.parametrize("count", [0, 12, 25])
def test_uneven_haze_in_a_marker_changes_no_class(count):
    classifier = egsis.fit([marked(12)], [dabs(12)])
    image = np.tile(marked(count), (3, 3, 1))
    y, x = np.indices(image.shape[:2])
    for haze in (x / x.max(), np.exp(-((y - 300) ** 2 + (x - 250) ** 2) / 2 / 150**2)):
        labels = classifier.predict(image + 1500 * haze[..., None])
        cells = labels.reshape(3, 170, 3, 170).transpose(0, 2, 1, 3)[..., *CENTRES]
        assert (cells == 2 + positives(count)).all()


@pytest.mark.filterwarnings("ignore:This image's result may be wrong")
def test_a_colony_of_touching_positive_cells_is_neither_haze_nor_an_empty_well():
    y, x = np.indices(SHAPE)
    cells = (np.hypot(y % 18 - 8.5, x % 18 - 8.5) < 9) & (np.maximum(abs(y - 90), abs(x - 90)) < 54)
    glow = 0.7 * ndimage.gaussian_filter(1.0 * cells, 1) + ndimage.gaussian_filter(0.3 * cells, 8)
    image = np.dstack([1000 * glow + stained(0), 1500 * glow + stained(0, 1)])
    labels = egsis.fit([marked(12)], [dabs(12)]).predict(image)
    assert (labels[45:140:18, 45:140:18] == 3).all()


def test_wide_nuclei_are_no_haze():
    def enlarged(image):
        return image.repeat(6, axis=0).repeat(6, axis=1)

    classifier = egsis.fit([enlarged(marked(12))], [enlarged(dabs(12))])
    for count in (3, 22):
        labels = classifier.predict(enlarged(marked(count)))[3::6, 3::6]
        assert np.array_equal(labels[CENTRES], 2 + positives(count))


def with_dna(count, level, negative=750):
    return np.dstack([stained(level, count), marked(count, negative)[..., 1]])


@pytest.mark.parametrize("levels", [(500, 1200), (1200, 500)])
def test_controls_that_took_up_more_or_less_dna_stain_teach_only_the_marker(levels):
    controls, settings = map(with_dna, (0, 25), levels), egsis.Settings(channels="1")
    classifier = egsis.fit(list(controls), [dabs(0), dabs(25)], settings=settings)
    for count in (0, 12, 25):
        for level in levels:
            labels = classifier.predict(with_dna(count, level))
            assert np.array_equal(labels[CENTRES], 2 + positives(count))


def test_controls_that_differ_in_nothing_but_the_chosen_stain_teach_that():
    def well(count):
        return np.dstack([one_stain(count, 600), stained(1000, count + 50)])

    settings = egsis.Settings(channels="1")
    classifier = egsis.fit([well(0), well(25)], [dabs(0), dabs(25)], settings=settings)
    assert np.array_equal(classifier.predict(well(12))[CENTRES], 2 + positives(12))


def test_nuclei_are_found_in_the_dna_although_the_cytoplasm_shows_them_more_evenly():
    def well(count, level):
        body = ndimage.gaussian_filter(1000.0 * (expand_labels(CELLS, 7) > 0), 1)
        return np.dstack([stained(level, count), body + stained(150 * positives(count), 1)])

    classifier = egsis.fit([well(0, 1200), well(25, 500)], [dabs(0), dabs(25)])
    assert egsis.score_objects(classifier.predict_objects(well(12, 800)), CELLS).f1 == 1


def test_one_inverted_marker_is_named():
    image = marked(12)
    classifier = egsis.fit([image], [dabs(12)])
    with pytest.warns(UserWarning, match="Its channel 2 seems to be inverted"):
        classifier.predict(np.dstack([image[..., 0], 4095 - image[..., 1]]))
