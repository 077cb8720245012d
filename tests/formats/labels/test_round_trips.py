import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import resources
from mien.errors import DatasetError
from mien.formats.dataset import Dataset, LabelledImage
from mien.formats.labels import check_image_name, check_writable, read_dataset, write_dataset

SUFFIXES = [".json", ".xml", ".tps", ".csv"]
NAMES = [
    "2",
    "10",
    "nose",
    "Nose",
    "=1+1",
    "'a",
    "-",
    " a ",
    "a,b;c",
    'say "x"',
    "<&>",
    "a\nb",
    "é",
    "x",
    "1:a",
]
NAMES += ["box", "min", "x_a", "a_x", "image", "left", "a_weight"]
FILES = ["a.png", "=b.png", "sub dir/it's, & <so>.png", "é.png", " c.png", "#d.png"]


def random_dataset(seed, picture):
    rng = np.random.default_rng(seed)
    names = tuple(rng.choice(NAMES, rng.integers(3, 9), replace=False).tolist())
    images = []
    for index, file in enumerate(FILES):
        count = rng.integers(3) if index else 2
        points = rng.uniform(0, 80, (count, len(names), 2)).astype(np.float32)
        weights = rng.choice(np.float32([0, 0.3, 1]), (count, len(names)))
        weights[: 0 if index else 1] = 1
        points[weights == 0] = np.nan
        boxes, ignored = (rng.uniform((-9, -9, 9.2, 9.2), 79, (n, 4)).astype("f") for n in (count, index % 3))
        scores = rng.normal(size=count).astype(np.float32)
        images.append(
            LabelledImage(picture(file), boxes, points, weights, ignored, scores, crowds=ignored[1:])
        )
    return Dataset(tuple(images), names)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_everything_survives_or_is_named_in_a_notice(tmp_path, picture, suffix, seed):
    before = random_dataset(seed, picture)
    path = tmp_path / ("out" if seed % 2 else "") / f"labels{suffix}"
    notices = " ".join(write_dataset(before, path))
    after = read_dataset(path)
    assert after.point_names == before.point_names or (suffix == ".tps" and "point names" in notices)
    kept = [each for each in before if len(each.points) or suffix != ".tps"]
    assert (len(kept) < len(before)) == ("without objects are left out" in notices)
    for old, new in zip(kept, after, strict=True):
        assert new.image.samefile(old.image)
        assert_allclose(new.points, old.points, rtol=0, atol=2e-5 if suffix == ".tps" else 0)
        assert_array_equal(new.weights, old.weights > 0 if suffix in (".xml", ".tps") else old.weights)
        for kind in ("boxes", "ignored", "scores"):
            if suffix == ".tps":
                assert f"cannot hold {kind}" in notices
            else:
                assert_array_equal(getattr(new, kind), getattr(old, kind))
        if suffix != ".tps":
            assert_array_equal(new.crowds, old.ignored if suffix == ".json" else old.crowds)
    expected = {".json": "written as a crowd", ".xml": "cannot hold weights", ".tps": "cannot hold weights"}
    assert expected[suffix] in notices if suffix in expected else not notices


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_no_box_is_made_from_the_points(tmp_path, picture, suffix):
    dataset = read_dataset([picture("a.png")], points=[[[10, 20], [30, 40]]])
    write_dataset(dataset, tmp_path / f"labels{suffix.upper()}")
    [image] = read_dataset(tmp_path / f"labels{suffix.upper()}")
    assert image.object_boxes().tolist() == [[0, 0, 100, 80]]
    assert (image.boxes is None) == (suffix != ".xml")


@pytest.mark.parametrize("suffix", [".json", ".xml", ".csv"])
def test_predictions_without_points_or_objects(tmp_path, picture, suffix):
    found = read_dataset([picture("a.png"), picture("b.png")], boxes=[[1, 2, 3, 4], []])
    path = tmp_path / f"found{suffix}"
    write_dataset(found, path)
    assert [image.boxes.tolist() for image in read_dataset(path)] == [[[1, 2, 3, 4]], []]
    write_dataset(found[1:], path)
    assert "b.png" in path.read_text()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_damaged_files_are_read_or_refused_cleanly(tmp_path, picture, suffix):
    path = tmp_path / f"labels{suffix}"
    write_dataset(original := random_dataset(0, picture)[:2], path)
    assert read_dataset(path).object_count == original.object_count
    intact = path.read_bytes()
    rng = np.random.default_rng(0)
    pieces = [b"", b"-", b'"', b"\n", b",", b"=", b"9" * 400, b"e99", b"\xff", b"\0", b"[]", b"null", b"&"]
    outcomes = Counter()
    for _ in range(120):
        start = rng.integers(len(intact))
        path.write_bytes(
            intact[:start] + pieces[rng.integers(len(pieces))] + intact[start + rng.integers(9) :]
        )
        try:
            dataset = read_dataset(path)
        except DatasetError as error:
            assert str(path) in str(error)
            outcomes["refused"] += 1
            continue
        outcomes["read"] += 1
        for image in dataset:
            assert_array_equal(np.isfinite(image.points).all(axis=2), image.weights > 0)
    assert min(outcomes["read"], outcomes["refused"]) >= 5


def test_labels_move_with_their_images(tmp_path, picture):
    dataset = read_dataset([picture("old/images/a.png")], boxes=[[1, 2, 3, 4]])
    write_dataset(dataset, tmp_path / "old/labels/all.json")
    shutil.move(tmp_path / "old", tmp_path / "new")
    assert read_dataset(tmp_path / "new/labels/all.json")[0].image.samefile(tmp_path / "new/images/a.png")


def test_a_refused_write_leaves_the_old_file(tmp_path, picture):
    dataset = read_dataset([picture("a.png")], points=[[[1, 2]]])
    path = tmp_path / "labels.xml"
    path.write_text("old")
    with pytest.raises(DatasetError, match=r"\.xml cannot hold"):
        write_dataset(replace(dataset, point_names=("\x01",)), path)
    with pytest.raises(DatasetError, match="in memory"):
        write_dataset(read_dataset([np.zeros((9, 9), np.uint8)], points=[[[1, 2]]]), path)
    assert path.read_text() == "old"


@pytest.mark.parametrize("name", ["labels.txt", "labels", "labels.pts"])
def test_unknown_suffixes_are_refused(name):
    with pytest.raises(DatasetError, match=r"\.json, \.xml, \.tps, \.csv"):
        check_writable(name)


def test_real_wings_keep_their_numbers(tmp_path):
    source = resources.data("wings/wings.tps")
    write_dataset(read_dataset(source), tmp_path / "wings.json")
    write_dataset(read_dataset(tmp_path / "wings.json"), tmp_path / "wings.tps")

    def content(path):
        lines = [line for line in path.read_text().splitlines() if not line.startswith("IMAGE=")]
        return [line if "=" in line else [float(word) for word in line.split()] for line in lines]

    assert content(tmp_path / "wings.tps") == content(source)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    ("name", "refused_by"),
    [
        ("caf\udce9.png", ".xml .csv"),
        ("\x1b[2J.png", ".xml .csv"),
        ("a\nb.png", ".tps"),
        ("a\r/b.png", ".tps"),
        ("\ta.png", ""),
    ],
    ids=ascii,
)
def test_a_name_is_refused_beforehand_or_reads_back(tmp_path, picture, suffix, name, refused_by):
    image, path = picture(name), tmp_path / f"labels{suffix}"
    dataset = read_dataset([image], points=[[[5, 6]]])
    if suffix in refused_by:
        for attempt in (lambda: check_image_name(image, path), lambda: write_dataset(dataset, path)):
            with pytest.raises(DatasetError, match=f"{suffix} cannot hold") as caught:
                attempt()
            assert str(caught.value).isprintable()
    else:
        check_image_name(image, path)
        write_dataset(dataset, path)
        assert read_dataset(path)[0].image == image
