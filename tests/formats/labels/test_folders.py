import pytest

from mien.errors import DatasetError
from mien.formats.labels import read_dataset


def test_images_are_listed_once_in_natural_order(tmp_path, picture):
    for name in ("10.PNG", "2.jpg", "._2.jpg", ".cache/1.png", "sub/1.png", "notes.md"):
        picture(name)
    (tmp_path / "sub/loop").symlink_to(tmp_path)
    assert [each.image for each in read_dataset(tmp_path)] == [
        tmp_path / name for name in ("2.jpg", "10.PNG", "sub/1.png")
    ]
    with pytest.raises(FileNotFoundError):
        read_dataset(tmp_path / "gone")


def test_each_crop_is_one_object(tmp_path, picture):
    picture("a.png")
    (tmp_path / "README.txt").write_text("Crops of 24 cars")
    assert [image.boxes.tolist() for image in read_dataset(tmp_path)] == [[[0, 0, 100, 80]]]


@pytest.mark.parametrize(("name", "text"), [("labels.json", "{}"), ("info.dat", "a.png 1 1 2 3 4")])
def test_labelled_photos_are_not_taken_for_crops(tmp_path, picture, name, text):
    picture("a.png")
    (tmp_path / name).write_text(text)
    with pytest.raises(DatasetError, match=f"has the label file .*{name}"):
        read_dataset(tmp_path)
