import copy
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

from gridbox.model.environment import cache_limit
from gridbox.model.inference.backends import cpu_has_bf16
from gridbox.model.media.images import load_reduced
from gridbox.train import read_dataset
from gridbox.train.features import cache
from gridbox.train.features import extraction as features
from gridbox.train.features.batches import read_batch
from gridbox.train.features.cut import Cut
from gridbox.train.progress import silent

pytestmark = pytest.mark.usefixtures("own_cache")


@pytest.fixture
def photos(scenes):
    return read_dataset(scenes).photos


@pytest.fixture
def fill(detector, monkeypatch):
    """Run the cache pass, and return how many views it computed and how many it gave."""
    written, write = [], features._write
    monkeypatch.setattr(features, "_write", lambda *arguments: (written.append(1), write(*arguments)))

    def run(photos, count=1, cut=None):
        written.clear()
        with features.cached_views(detector, cut or Cut(), photos, count, silent) as views:
            return len(written), len(views)

    return run


@pytest.mark.parametrize(
    ("cut", "count"), [(Cut(), 30), (Cut(), 2), (Cut(tune_trunk=True), 2), (Cut(head_only=True), 2)]
)
def test_cached_features_equal_a_live_pass(detector, photos, cut, count):
    with features.cached_views(detector, cut, photos[:count], 2, silent) as views, torch.no_grad():
        batch = read_batch(views[:2], dict.fromkeys(photos[0].labels, 0), torch.device("cpu"))
        made = [cached.view for cached in views[:2]]
        image, _ = load_reduced(photos[0].path, made[0].size)
        pixels = torch.stack([torch.from_numpy(view.pixels(image)) for view in made])
        live = detector(pixels.permute(0, 3, 1, 2) / 255)
        cached = detector.head(cut.above(detector, [level.float() for level in batch.levels]))
    assert all(
        (one - other).abs().mean() < 0.005 * other.abs().mean()
        for one, other in zip(cached, live, strict=True)
    )
    assert batch.boxes.tolist() == [box for view in made for box in view.boxes()[0].tolist()]


def test_only_what_changed_is_computed(fill, photos, tmp_path, own_cache):
    assert fill(photos[:5]) == (5, 5)
    assert fill(photos[:5]) == (0, 5)
    assert fill(photos[:15]) == (10, 15)
    assert fill(photos[:3], count=2) == (3, 6)
    moved = shutil.copy(photos[0].path, tmp_path / "moved.jpg")
    assert fill([replace(photos[0], path=moved)]) == (0, 1)
    shutil.copy(photos[20].path, moved)
    assert fill([replace(photos[0], path=moved)]) == (1, 1)
    assert fill(photos[:2], cut=Cut(tune_trunk=True)) == (2, 2)


def test_edited_labels_are_used_without_a_new_pass(detector, fill, photos):
    fill(photos[:1])
    edited = replace(photos[0], boxes=photos[0].boxes / 2)
    assert fill([edited]) == (0, 1)
    with features.cached_views(detector, Cut(), [edited], 1, silent) as views:
        batch = read_batch(views, dict.fromkeys(edited.labels, 0), torch.device("cpu"))
    torch.testing.assert_close(batch.boxes, torch.from_numpy(photos[0].normalized_boxes) / 2)


@pytest.mark.parametrize("damage", ["cut off", "zeroed", "swapped"])
def test_a_damaged_file_is_computed_again(fill, photos, own_cache, damage):
    fill(photos[:3])
    file, other, _ = own_cache.glob("features/*/*.features")
    whole = file.read_bytes()
    damaged = {
        "cut off": whole[:5000],
        "zeroed": whole[:5000] + bytes(4096) + whole[9096:],
        "swapped": other.read_bytes(),
    }
    file.write_bytes(damaged[damage])
    assert fill(photos[:3]) == (1, 3)
    assert file.read_bytes() == whole


@pytest.mark.skipif(not cpu_has_bf16(), reason="needs a processor with bf16")
def test_features_of_another_precision_are_not_reused(fill, photos, monkeypatch):
    fill(photos[:2])
    monkeypatch.setenv("GRIDBOX_BF16", "1")
    assert fill(photos[:2]) == (2, 2)


def test_a_slow_pass_makes_fewer_views_to_meet_its_deadline(detector, photos, monkeypatch):
    written, write = [], features._write
    monkeypatch.setattr(features, "_write", lambda *arguments: (written.append(1), write(*arguments)))
    small = copy.deepcopy(detector)
    small.config = small.config.replace(preprocessing=small.config.preprocessing.replace(size=64))
    with features.cached_views(
        small, Cut(), photos, 10, silent, deadline=200, clock=lambda: len(written)
    ) as views:
        assert 150 < len(views) < 240  # each view takes one tick, and all would take 400
        assert {cached.view.photo for cached in views} == set(photos)


def test_a_users_own_files_in_the_cache_folder_stay(fill, photos, own_cache, monkeypatch, cli):
    mine = [
        own_cache / name for name in ("features/notes.txt", "features/run/0.safetensors", "compiled/a.onnx")
    ]
    for path in mine:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(10**6))
    monkeypatch.setenv("GRIDBOX_CACHE_GB", "0.001")
    fill(photos[:3])
    fill(photos[3:6])  # evicts
    assert cli("cache", "--clear").code == 0
    assert {path for path in own_cache.rglob("*") if path.is_file()} == set(mine)


def test_two_runs_at_once(fill, photos):
    with ThreadPoolExecutor(2) as pool:
        assert [given for _, given in pool.map(fill, [photos[:8]] * 2)] == [8, 8]
    assert fill(photos[:8]) == (0, 8)


def test_the_size_limit(fill, photos, monkeypatch):
    monkeypatch.setenv("GRIDBOX_CACHE_GB", "0.002")  # six views
    assert fill(photos[:3], count=5) == (6, 6)
    assert fill(photos[3:6]) == (3, 3)
    assert cache.cache_size() <= cache_limit()
    with pytest.raises(ValueError, match="GRIDBOX_CACHE_GB"):
        fill(photos[:7])


def test_a_running_training_keeps_its_features(detector, fill, photos, monkeypatch, cli):
    monkeypatch.setenv("GRIDBOX_CACHE_GB", "0.001")
    with features.cached_views(detector, Cut(), photos[:3], 1, silent) as views:
        fill(photos[3:6])
        cli("cache", "--clear")
        assert all(view.path.exists() for view in views)
    cli("cache", "--clear")
    assert cache.cache_size() == 0


def test_free_disk_is_checked_first(fill, photos, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(OSError, match="GRIDBOX_CACHE"):
        fill(photos)
    assert cache.cache_size() == 0


def test_a_cache_that_cannot_be_written(fill, photos, own_cache):
    own_cache.write_text("a file")
    with pytest.raises(OSError, match="set GRIDBOX_CACHE"):
        fill(photos)
