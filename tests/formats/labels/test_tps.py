import numpy as np
import pytest

from mien.errors import DatasetError
from mien.formats.labels import read_dataset, write_dataset

RECORD = b"""LM=2
10.25000 30.10000
NA NA
CURVES=2
POINTS=1
1.00000 2.00000
POINTS=1
3.00000 4.00000
OUTLINES=1
POINTS=1
5.00000 6.00000
IMAGE=a.png
ID=fly 7
SCALE=0.012500
COMMENT=5 \xb5m, a=b
"""


def test_y_points_up_and_scale_is_not_applied(read):
    [image] = read("t.tps", RECORD)
    assert image.boxes is None
    assert image.points[0, 0] == pytest.approx([10.25, 49.9])
    assert image.weights.tolist() == [[1, 0]]
    assert image.specimens[0].curves[1].tolist() == [[3, 76]]


@pytest.mark.parametrize("suffix", [".tps", ".json"])
def test_a_record_comes_back_byte_for_byte(tmp_path, read, suffix):
    assert not write_dataset(read("t.tps", RECORD), tmp_path / f"between{suffix}")
    assert not write_dataset(read_dataset(tmp_path / f"between{suffix}"), tmp_path / "back.tps")
    assert (tmp_path / "back.tps").read_bytes() == RECORD


def test_a_point_outside_the_image_keeps_its_place(tmp_path, picture):
    points = [[-1, 81], [-2.5, 82.5], [-7.25, 10], [0, 93], [-0.99999, 81], [105, -3], [np.nan, np.nan]]
    [notice] = write_dataset(read_dataset([picture("a.png")], points=[points]), tmp_path / "t.tps")
    [image] = read_dataset(tmp_path / "t.tps")
    assert "5 point(s)" in notice
    np.testing.assert_allclose(image.points[0], points, atol=1e-4)
    assert "-7.25000 70.00000" in (tmp_path / "t.tps").read_text()


def test_loose_spelling_and_several_records_for_an_image(read):
    text = "lm = 1\r\n1,5\t2,\r\n\r\nimage = a.png\r\nLM=0\rIMAGE=b.png\rLM=1\n3. 4.\nIMAGE=a.png"
    first, second = read("t.tps", text)
    assert first.points.tolist() == [[[1.5, 78]], [[3, 76]]]
    assert second.points.shape == (0, 1, 2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("LM=999999999\n1 2\nIMAGE=a.png", "t.tps:1: LM=999999999 is followed by 1 lines"),
        ("LM=-1\nIMAGE=a.png", "expected a count"),
        ("LM=1\n1 2 3\nIMAGE=a.png", "t.tps:2: expected x and y"),
        ("LM3=1\n1 2 3\nIMAGE=a.png", "3-D"),
        ("LM=1\n1 2\nID=1", "no IMAGE="),
        ("LM=1\n1 2\nIMAGE=a.png\nIMAGE=b.png", "t.tps:4: the record has a second IMAGE="),
        ("LM=1\n1 2\nCURVES=2\nIMAGE=a.png", "expected 2 curves"),
        ("LM=1\n1 2\nIMAGE=a.png\nLM=2\n1 2\n3 4\nIMAGE=b.png", "t.tps:4: expected 1 points, got 2"),
    ],
)
def test_bad_files(refusal, text, cause):
    assert cause in refusal("t.tps", text)


def test_a_line_break_cannot_start_another_record(tmp_path, read):
    dataset = read("t.tps", RECORD)
    dataset[0].specimens[0].keys["ID"] = "a\nLM=0"
    with pytest.raises(DatasetError, match=r"\.tps cannot hold"):
        write_dataset(dataset, tmp_path / "out.tps")


@pytest.mark.parametrize("missing", [b"-1 -1", b"-1.00000 -1.00000", b"NaN NaN", b"-.0125 -.0125", b"-999 0"])
def test_a_missing_point_is_written_as_geomorph_reads_it(tmp_path, read, missing):
    write_dataset(read("t.tps", RECORD.replace(b"NA NA", missing)), tmp_path / "out.tps")
    assert (tmp_path / "out.tps").read_bytes() == RECORD


def test_every_record_has_all_the_landmarks(tmp_path, read):
    dataset = read("t.tps", "LM=0\nIMAGE=b.png\nLM=1\n3 4\nIMAGE=a.png\nLM=0\nIMAGE=a.png\nID=x")
    [notice] = write_dataset(dataset, tmp_path / "out.tps")
    assert "1 image(s) without objects are left out, such as 'b.png'" in notice
    expected = "LM=1\n3.00000 4.00000\nIMAGE=a.png\nID=0\nLM=1\nNA NA\nIMAGE=a.png\nID=x\n"
    assert (tmp_path / "out.tps").read_text() == expected


def test_labels_without_points_are_refused(tmp_path, picture):
    with pytest.raises(DatasetError, match="holds only points"):
        write_dataset(read_dataset([picture("a.png")], boxes=[[1, 2, 3, 4]]), tmp_path / "t.tps")


def test_the_first_line_with_the_letters_of_id_is_the_id(tmp_path, picture):
    write_dataset(read_dataset([picture("VIDEO.png")], points=[[[5, 6]]]), tmp_path / "t.tps")
    assert (tmp_path / "t.tps").read_text().splitlines()[2:] == ["ID=0", "IMAGE=VIDEO.png"]


@pytest.mark.parametrize("name", ["a.png", "a"])
def test_geomorph_names_the_image_in_id(tmp_path, read, name):
    [image] = read("t.tps", f"LM=1\n10 20\nSCALE=0.1\nID={name}\n\n")
    assert (image.image, image.points.tolist()) == (tmp_path / "a.png", [[[10, 60]]])
    assert image.specimens[0].keys == {"SCALE": "0.1", "ID": name}
