import numpy as np
import pytest

from mien.formats.labels import read_dataset, write_dataset


@pytest.fixture
def metadata():
    return pytest.importorskip("dlib").image_dataset_metadata


def imglab(inside, box="left='1' top='2' width='3' height='4'"):
    return f"<dataset><images>\n<image file='a.png'>\n<box {box}>\n{inside}</box></image></images></dataset>"


@pytest.mark.parametrize(
    "names", [None, [str(n) for n in range(12)], list("zyxwvutsrq>é"), list("\"#$%&'()*+<=")], ids=str
)
def test_dlib_reads_our_points_in_our_order(tmp_path, picture, metadata, names):
    points = np.arange(24).reshape(12, 2) * 3 - 4.3
    path = picture("it's é.png")
    dataset = read_dataset([path], boxes=[[-1.4, 2.6, 30, 0.2]], points=[points], point_names=names)
    notices = write_dataset(dataset, tmp_path / "t.xml")
    [image] = metadata.load_image_dataset_metadata(str(tmp_path / "t.xml")).images
    [box] = image.boxes
    assert image.filename == path.name
    assert (box.rect.left(), box.rect.top(), box.rect.width(), box.rect.height()) == (-1, 3, 30, 1)
    assert [[point.x, point.y] for _, point in sorted(box.parts.items())] == points.round().tolist()
    assert any("whole pixels" in notice for notice in notices)


def test_we_read_what_dlib_writes(tmp_path, picture, metadata):
    dlib = pytest.importorskip("dlib")
    path = picture("R&D café.png")
    box, ignored, image, dataset = metadata.box(), metadata.box(), metadata.image(), metadata.dataset()
    box.rect = ignored.rect = dlib.rectangle(1, 2, 10, 21)
    box.label, ignored.ignore = "Tom & Zoë", True
    box.parts["10"], box.parts["2"] = dlib.point(5, 6), dlib.point(7, 8)
    image.filename = path.name
    image.boxes.extend([box, ignored])
    dataset.images.append(image)
    metadata.save_image_dataset_metadata(dataset, str(tmp_path / "t.xml"))
    ours = read_dataset(tmp_path / "t.xml", category="Tom & Zoë")
    assert ours.point_names == ("2", "10")
    assert ours[0].image == path
    assert ours[0].points.tolist() == [[[7, 8], [5, 6]]]
    assert ours[0].boxes.tolist() == ours[0].ignored.tolist() == [[1, 2, 10, 20]]


def test_latin_1_in_a_label_does_no_harm(read):
    text = "\n<?xml version='1.0' encoding='ISO-8859-1'?>" + imglab("<label>Zoë</label>")
    assert read("t.xml", text.encode("latin-1")).object_count == 1


def test_an_edited_point_beats_its_stale_fraction(read):
    parts = "<part name='a' x='5' y='6' exact='5.25 6'/><part name='b' x='9' y='6' exact='5.25 6'/>"
    assert read("t.xml", imglab(parts))[0].points.tolist() == [[[5.25, 6], [9, 6]]]


def test_notices_for_what_dlib_would_get_wrong(tmp_path, picture):
    dataset = read_dataset([picture("R&D.png")], points=[[[np.nan, np.nan], [1, 2]]])
    notices = " ".join(write_dataset(dataset, tmp_path / "t.xml"))
    assert all(cause in notices for cause in ("whole image", "'R&D.png'", "no object has"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (imglab("<part name='a' x='1'/>"), "t.xml:4: <part> has no y"),
        (imglab("<part name='a' x='1' y='2'/>" * 2), "t.xml:3: the object has point 'a' more than once"),
        (imglab("", box="left='1'"), "t.xml:3: <box> has no top"),
        (imglab("<part>"), "line 4"),
        ("<opencv_storage/>", "expected <dataset>"),
        ("<!DOCTYPE dataset [<!ENTITY a 'b'>]>" + imglab(""), "DOCTYPE"),
    ],
)
def test_bad_files(refusal, text, cause):
    assert cause in refusal("t.xml", text)


def test_labels_are_categories(read, refusal):
    boxes = "".join(
        f"<box left='1' top='2' width='3' height='4'>{each}</box>"
        for each in ("", "<label>cat</label>", "<label>dog</label>")
    )
    text = f"<dataset><images><image file='a.png'>{boxes}</image></images></dataset>"
    assert "several categories ('cat', 'dog')" in refusal("t.xml", text)
    assert [read("t.xml", text, category=each).object_count for each in ("cat", "*")] == [1, 3]
    assert read("t.xml", text.replace("dog", "cat")).object_count == 3
