import hashlib
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import napari_egsis as egsis
from napari_egsis.engine.pretrained.networks import DINOV2, SAM2, as_rgb
from napari_egsis.engine.pretrained.weights import Weights, needed
from napari_egsis.extras import install_command
from tests.hub import FIRST, SECOND, tiny_dinov2

TINY = Weights(DINOV2, "lab/tiny")
FILE = "model.safetensors"


def refusal(weights):
    with pytest.raises(egsis.InputError) as caught:
        weights.load()
    assert "\n" not in str(caught.value)
    assert f"'{weights.name}'" in str(caught.value)
    return str(caught.value)


def test_a_download_has_a_size_and_progress_and_happens_once(hub, capfd):
    assert TINY.download_is_due()
    assert hub.requests == []
    assert TINY.download_size() == (hub.commits[FIRST] / FILE).stat().st_size
    assert not any(request.startswith("GET") for request in hub.requests)
    told, _ = [], capfd.readouterr()
    TINY.download(lambda *report: told.append(report))
    assert (told[0], told[-1][1]) == (("Downloading DINOv2 (1 MB)", 0), 1)

    hub.commits[SECOND] = hub.commits[FIRST]
    hub.requests.clear()
    assert (TINY.download_is_due(), TINY.download_size(), TINY.revision()) == (False, 0, FIRST)
    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(Weights.load, [TINY] * 3))) == 1
    assert hub.requests == []
    assert capfd.readouterr() == ("", "")


def test_a_pinned_revision_is_another_download_and_leaves_the_first(hub, tmp_path, caplog):
    first = TINY.load().embeddings.cls_token
    assert "Downloading lab/tiny (1 MB)" in caplog.text
    hub.commits[SECOND] = tiny_dinov2(tmp_path / "second", seed=1)
    pinned = Weights(DINOV2, f"lab/tiny@{SECOND}")
    assert (pinned.download_is_due(), pinned.pinned()) == (True, pinned.name)
    assert not pinned.load().embeddings.cls_token.equal(first)
    assert TINY.load().embeddings.cls_token.equal(first)


def test_a_cancelled_download_leaves_nothing_and_can_be_repeated(hub, tmp_path):
    def cancel(_, share):
        if share:
            assert share < 1
            hub.flowing.set()
            raise KeyboardInterrupt

    hub.commits[FIRST] = tiny_dinov2(tmp_path / "large", hidden_size=128)
    hub.flowing.clear()
    with pytest.raises(KeyboardInterrupt):
        TINY.download(cancel)
    assert TINY.download_is_due()
    assert max(path.stat().st_size for path in tmp_path.glob("hub/cache/*/blobs/*")) < 10_000
    assert TINY.load().config.hidden_size == 128


def test_weights_in_several_files(hub, tmp_path):
    folder = tiny_dinov2(tmp_path / "shards", saving={"max_shard_size": "80KB"})
    hub.commits[FIRST], files = folder, list(folder.glob("*.safetensors"))
    assert len(files) > 1
    assert TINY.download_size() == sum(file.stat().st_size for file in files)
    assert TINY.load().config.hidden_size == 32


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("lab/tinny", "no open model of that name. Check the spelling of 'model'"),
        ("lab/tiny@v9", "no revision 'v9'"),
        ("./absent/folder", "no such folder. Set 'model' to a folder"),
        (__file__, "It is a file."),
    ],
    ids=["name", "revision", "folder", "file"],
)
def test_what_does_not_exist(hub, name, cause):
    assert cause in refusal(Weights(DINOV2, name))


def test_a_mirror_that_does_not_say_what_is_missing(hub):
    hub.terse = True
    for name, revision in (("lab/tiny", "v9"), ("lab/tinny", "main")):
        text = refusal(Weights(DINOV2, f"{name}@{revision}"))
        assert f"the name '{name}' or the revision '{revision}' is unknown" in text
    (hub.commits[FIRST] / FILE).unlink()
    assert "lacks a config.json or weights" in refusal(TINY)


def test_a_model_of_another_kind_or_without_weights_is_not_downloaded(hub):
    assert "It is a dinov2 model. Set 'prior_model'" in refusal(Weights(SAM2, "lab/tiny"))
    assert TINY.download_is_due()
    (hub.commits[FIRST] / FILE).unlink()
    assert "lacks a config.json or weights" in refusal(TINY)


def test_offline(hub):
    hub.shutdown()
    hub.server_close()
    assert "if you are offline, set 'model' to a folder" in refusal(TINY)


def test_a_damaged_cache_names_the_folder_whose_removal_mends_it(hub, tmp_path):
    TINY.download()
    next(tmp_path.glob(f"hub/cache/*/snapshots/*/{FILE}")).write_bytes(b"short")
    shutil.rmtree(re.search("Delete (.*), and it is downloaded again", refusal(TINY))[1])
    assert TINY.load().config.hidden_size == 32


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda folder: (folder / FILE).unlink(), "lacks the weights"),
        (lambda folder: (folder / "config.json").unlink(), "has no config.json"),
        (lambda folder: (folder / "config.json").write_text("<html>"), "states no model_type"),
        (
            lambda folder: (folder / "config.json").write_text('{"model_type": "sam2_video"}'),
            "It is a sam2_video model",
        ),
        (
            lambda folder: (folder / FILE).write_bytes((folder / FILE).read_bytes()[:-9]),
            "cannot be read",
        ),
        ({"num_hidden_layers": 1}, "its file lacks 18 of"),
        ({"num_hidden_layers": 3}, "18 of its weights do not fit"),
        ({"hidden_size": 16}, "of its weights do not fit"),
    ],
)
def test_a_faulty_folder_is_refused_without_noise(fault, cause, tmp_path, capfd):
    folder = tiny_dinov2(tmp_path / "model")
    if callable(fault):
        fault(folder)
    else:
        shutil.copy(tiny_dinov2(tmp_path / "other", **fault) / FILE, folder)
    capfd.readouterr()
    assert cause in refusal(Weights(DINOV2, str(folder)))
    assert capfd.readouterr() == ("", "")


def test_sams_config_beside_other_weights(tmp_path):
    (tiny_dinov2(tmp_path) / "config.json").write_text('{"model_type": "sam2"}')
    assert "its file lacks" in refusal(Weights(SAM2, str(tmp_path)))


def test_the_real_sam_loads_from_the_video_models_file():
    pytest.importorskip("transformers", reason="The 'deep' extra is not installed.")
    (weights,) = needed(egsis.Settings(prior="sam2"))
    assert (type(weights.load()).__name__, weights.load().training) == ("Sam2Model", False)


def test_a_folders_revision_follows_its_weights(tmp_path):
    folder = tiny_dinov2(tmp_path / "me@lab")
    weights = Weights(DINOV2, str(folder))
    assert (
        weights.revision() == f"sha256:{hashlib.sha256((folder / FILE).read_bytes()).hexdigest()}"
    )
    pinned, before = Weights(DINOV2, weights.pinned()), weights.load()
    assert pinned.load() is before
    tiny_dinov2(folder, seed=1)
    assert not weights.load().embeddings.cls_token.equal(before.embeddings.cls_token)
    assert "holds other weights now" in refusal(pinned)


def test_a_classifier_keeps_to_the_weights_of_its_fit(scene, tmp_path):
    settings = egsis.Settings(features="dinov2", model=tiny_dinov2(tmp_path / "model"))
    path = tmp_path / "a.classifier"
    egsis.write_classifier(path, egsis.fit([scene.image], [scene.seeds], settings=settings))
    revision = needed(settings)[0].revision()
    assert revision in path.read_text()
    tiny_dinov2(tmp_path / "model", seed=1)
    with pytest.raises(egsis.InputError, match="holds other weights now"):
        egsis.read_classifier(path).predict(scene.image[::-1])
    path.write_text(path.read_text().replace(f"@{revision}", ""))  # As it was once stored.
    assert egsis.read_classifier(path).predict(scene.image).shape == scene.seeds.shape


def test_the_revision_is_found_without_pytorch(tmp_path):
    code = (
        "import sys; from napari_egsis.engine.pretrained.weights import *;"
        "Weights(DINOV2, sys.argv[1]).revision(); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, tiny_dinov2(tmp_path)], check=True)


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(
        egsis.InputError, match="SAM 2.1 needs .* " + re.escape(install_command("deep"))
    ):
        Weights(SAM2, "lab/tiny").download_is_due()


@pytest.mark.parametrize("channels", [1, 2, 3, 7])
def test_white_is_imagenets_white_in_any_number_of_channels(channels):
    white = as_rgb(np.ones((channels, 2, 2), np.float32))
    assert white[:, 0, 0] == pytest.approx([2.2489, 2.4286, 2.64], abs=1e-3)
