import numpy as np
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


CORNERS = "<xmin>2</xmin><ymin>3</ymin><xmax>4</xmax><ymax>6</ymax>"
VOC = f"<annotation><object><bndbox>{CORNERS}</bndbox></object></annotation>"
LABELME = '{"shapes": [{"label": "a", "shape_type": "rectangle", "points": [[1, 2], [4, 6]]}]}'
YOLO = "0 0.025 0.05 0.03 0.05"


@pytest.mark.parametrize(
    ("images", "labels"),
    [("JPEGImages", "Annotations"), ("images/val", "annotations/val"), ("Imgs", "labels")],
)
@pytest.mark.parametrize(
    ("suffix", "text"), [("xml", VOC), ("json", LABELME), ("txt", YOLO)], ids=["voc", "labelme", "yolo"]
)
def test_a_folder_of_images_is_read_with_the_labels_beside_it(
    tree, monkeypatch, images, labels, suffix, text
):
    root = tree({f"{images}/a.png": None, f"{labels}/a.{suffix}": text})
    monkeypatch.chdir(root / images)
    for source in (root, root / images, "."):
        dataset = read_dataset(source)
        np.testing.assert_allclose(dataset[0].boxes, [[1, 2, 3, 4]], atol=1e-5)
        assert [file.resolve() for file in dataset.sources] == [root / labels / f"a.{suffix}"]


@pytest.mark.parametrize(
    ("images", "labels"),
    [("images", "labels.csv"), ("val2017", "annotations/val.json"), ("images/val", "annotations/val.json")],
)
def test_photos_whose_label_file_is_nearby_are_not_taken_for_crops(tree, images, labels):
    root = tree({f"{images}/1.png": None, labels: '"x/1.png",1,2,3,4'})
    with pytest.raises(DatasetError, match=f"have labels in .*{labels}"):
        read_dataset(root / images)
    (root / labels).write_text('"x/21.png",1,2,3,4')
    assert read_dataset(root / images).object_count == 1


@pytest.mark.parametrize(
    "parts",
    [
        ("train/images", "valid/images"),
        ("images/train2017", "images/val2017"),
        ("WIDER_train", "WIDER_val"),
        ("Training", "Testing"),
        ("data/TrainSet/cars", "data/testset/cars"),
        ("train_test_split/train", "train_test_split/test"),
    ],
)
@pytest.mark.parametrize(
    "labels", [{}, {"txt": YOLO}, {"xml": VOC}, {"pts": "5 6"}, {"json": LABELME}], ids=list
)
def test_parts_in_folders_are_not_merged(tree, parts, labels):
    files = {"png": None} | labels
    root = tree({f"{part}/a.{suffix}": text for part in parts for suffix, text in files.items()})
    with pytest.raises(DatasetError, match="separate parts"):
        read_dataset(root)
    assert [read_dataset(root / part).object_count for part in parts] == [1, 1]


def test_other_folders_are_no_parts(tree):
    assert (
        len(read_dataset(tree({f"{name}/a.png": None for name in ("train", "contest", "oval", "values")})))
        == 4
    )


def test_parts_that_only_the_settings_name_are_not_merged(tree):
    root = tree(
        {"a/1.png": None, "a/1.txt": YOLO, "b/1.png": None, "data.yaml": "train: a\nval: b  # held out\n"}
    )
    with pytest.raises(DatasetError, match=r"name one: a \(in data.yaml\), b \(in"):
        read_dataset(root)


def test_the_parts_of_pascal_voc_are_read_from_their_lists(tree):
    files = {f"JPEGImages/00{n}.png": None for n in range(3)} | {
        f"Annotations/00{n}.xml": VOC for n in range(3)
    }
    lists = {"train": "000\r\n002\r\n", "test": "001", "car_test": "001 -1"}
    root = tree(files | {f"ImageSets/Main/{name}.txt": text for name, text in lists.items()})
    for folder in (".", "Annotations", "JPEGImages"):
        with pytest.raises(DatasetError, match=r"name one: \S*Main.test\.txt, \S*Main.train\.txt"):
            read_dataset(root / folder)
    parts = [read_dataset(root / f"ImageSets/Main/{name}.txt") for name in lists]
    assert [[each.image.stem for each in part] for part in parts] == [["000", "002"], ["001"], ["001"]]


def test_the_parts_of_darknet_are_read_from_their_lists(tree):
    files = {
        f"data/obj/{stem}.{suffix}": text for stem in "ab" for suffix, text in (("png", None), ("txt", YOLO))
    }
    root = tree(files | {"data/train.txt": "data/obj/a.png", "data/valid.txt": "./obj/b.png"})
    with pytest.raises(DatasetError, match="separate parts"):
        read_dataset(root / "data")
    assert [read_dataset(root / f"data/{name}.txt")[0].image.stem for name in ("train", "valid")] == [
        "a",
        "b",
    ]
