import math

import numpy as np
import pytest
from PIL import Image

import mien
import resources
from drawn import with_badges
from mien.evaluation.matching import iou
from mien.finding.finder import Finder
from mien.finding.tracking.shapes import fit_detections
from mien.landmarks.face_box_styles import restyle
from mien.models import face_recipe
from portraits import portrait

PHOTO = np.asarray(portrait(256).convert("L"))
# Her face, in the convention of WIDER FACE.
FACE = np.array([[88.0, 60, 86, 106]])


@pytest.fixture(scope="module")
def detector():
    return mien.Detector.load()


def overlap(found, box=FACE):
    assert len(found) == 1
    return iou(found.boxes, box).item()


def test_both_models_are_small_and_state_their_terms(detector):
    assert detector.nbytes <= 2e6
    assert detector.nbytes + mien.Landmarker.load().nbytes <= 7e6
    assert detector.card["terms"].startswith("Research only")
    assert {name: detector.card["training"][name] for name in face_recipe.SETTINGS} == {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in face_recipe.SETTINGS.items()
    }


@pytest.mark.parametrize(
    ("name", "min_size", "count", "documented"), [("fddb", None, 58, 0.905), ("mit_cmu", 16, 31, 0.926)]
)
def test_its_recall_is_as_documented(detector, name, min_size, count, documented):
    data = resources.data(f"detection/{name}.json")
    report = mien.evaluate_detector(detector, data, align_boxes=True, min_size=min_size)
    assert report.recall_at(count) == pytest.approx(documented, abs=0.001)


@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (0.25, 0), (0.25, 96), (0.1, 220)])
def test_a_dim_or_faint_face_is_found(detector, gain, offset):
    assert overlap(detector.detect((PHOTO * gain + offset).astype(np.uint8))) > 0.7


@pytest.mark.parametrize("ground", [0, 128, 255])
def test_a_small_face_on_a_wide_plain_ground_is_found(detector, ground):
    small = np.asarray(Image.fromarray(PHOTO[32:192, 64:192]).reduce(2))
    image = np.pad(small, 1500, constant_values=ground)
    assert overlap(detector.detect(image), (FACE - (64, 32, 0, 0)) / 2 + (1500, 1500, 0, 0)) > 0.7


@pytest.mark.parametrize("part", [(86, 56, 176, 164), (108, 0, 256, 300), (0, 78, 256, 300)])
def test_a_face_that_fills_the_frame_or_is_cut_by_it_is_found(detector, part):
    left, top, right, bottom = part
    assert overlap(detector.detect(PHOTO[top:bottom, left:right]), FACE - (left, top, 0, 0)) > 0.6


@pytest.mark.parametrize(
    "image", [np.zeros((1, 1)), np.full((300, 400), 0.5), np.random.default_rng(0).random((300, 400))]
)
def test_blank_and_noisy_images_hold_no_face(image):
    assert mien.find_faces(image).points.shape == (0, 68, 2)


def test_boxes_keep_to_the_size_limits(detector):
    width = detector.detect(PHOTO).boxes[0, 2]
    assert not len(detector.detect(PHOTO, min_size=1.3 * width)) + len(
        detector.detect(PHOTO, max_size=width / 1.3)
    )
    assert detector.detect(PHOTO, min_size=round(width) + 3, max_size=round(width) + 3).boxes[
        :, 2
    ] == pytest.approx([round(width) + 3], abs=0.3)  # The face's slight roll then turns the box.
    assert len(detector.detect(np.asarray(portrait(44)), min_size=12)) == 1


@pytest.mark.parametrize(
    ("degrees", "angles"),
    [
        (20, None),
        (-20, None),
        (90, None),
        (180, None),
        (-90, None),
        (50, [0, 45, 90]),
        (90, [0, 90, 180, 270]),
        (-170, [180]),
        (-100, [270]),
    ],
)
def test_a_rolled_face_gives_its_angle_and_the_upright_points(degrees, angles):
    picture = Image.fromarray(PHOTO)
    turned = picture.rotate(degrees, Image.Resampling.BICUBIC, expand=True)
    upright, rolled = mien.find_faces(picture), mien.find_faces(turned, angles=angles)
    assert len(rolled) == 1
    assert abs(math.remainder(rolled.angles[0] - upright.angles[0] - degrees, 360)) < 7
    centres = [complex(*each.size) / 2 - (0.5 + 0.5j) for each in (picture, turned)]
    back = (rolled.points[0] @ [1, 1j] - centres[1]) * np.exp(1j * np.radians(degrees)) + centres[0]
    assert np.abs(back - upright.points[0] @ [1, 1j]).mean() < 2
    assert rolled.confidences[0] > 0.5


def test_angles_serve_a_classic_cascade_too():
    cascade = mien.Detector.load(resources.haar_cascade("frontalface_alt2"))
    (x, y, width, height), turned = (
        cascade.detect(PHOTO).boxes[0],
        cascade.detect(np.rot90(PHOTO), angles=[0, 90]),
    )
    assert turned.angles[0] == 90
    np.testing.assert_allclose(turned.boxes[0], (y, PHOTO.shape[1] - x - width, height, width), atol=0.01)


@pytest.mark.parametrize("angles", [[], [np.nan], [0] * 361])
def test_impossible_angles_are_refused(detector, angles):
    with pytest.raises(ValueError, match="angle"):
        detector.detect(PHOTO, angles=angles)


def test_whole_images_give_the_documented_error_with_or_without_naming_the_box_style(detector):
    landmarker, errors = mien.Landmarker.load(), []
    faces = mien.read_dataset(resources.data("landmarks/test_68.json"))
    for each in faces:
        found, truth = mien.find_faces(each.image), each.points[0]
        overlaps = iou(restyle(found.boxes.astype(float), "wider", "300w"), each.boxes)[:, 0]
        if overlaps.max(initial=0) > 0.4:
            both = (
                found.points[overlaps.argmax()],
                landmarker.fit(each.image, found.boxes[overlaps.argmax()])[0],
            )
            errors.append(
                np.linalg.norm(both - truth, axis=2).mean(axis=1) / np.linalg.norm(truth[36] - truth[45])
            )
    found, from_unnamed_style = np.transpose(errors)
    assert (len(found), round(100 * found.mean(), 2), (found > 0.08).sum()) == (330, 3.21, 3)
    assert from_unnamed_style.mean() == pytest.approx(0.0346, abs=1e-4)


def test_confidence_tells_a_face_from_other_things():
    places = np.array([FACE[0], *((x, y, 90, 108) for x in (0, 80, 160) for y in (150, 190))], np.float32)
    found = mien.Detections(places, np.ones(7, np.float32), np.zeros(7, np.float32))
    face, *others = (shape.confidence for shape in fit_detections(Finder.of(), PHOTO, found, 1))
    assert face > 0.8
    assert max(others) < 0.5


def test_the_recipe_takes_the_wider_download(tmp_path):
    lines = []
    for index, (image, box) in enumerate(zip(*with_badges(20), strict=True)):
        event = "6--Funeral" if index < 3 else "0--Parade"
        name = f"{event}/{event.replace('--', '_')}_{index}.jpg"
        (path := tmp_path / "WIDER_train" / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).resize((360, 270)).convert("RGB").save(path)
        lines += [
            name,
            "2",
            " ".join(f"{3 * each:.0f}" for each in box) + " 0 0 0 0 0 0",
            "1 1 9 9 2 0 0 1 0 0",
        ]
    (labels := tmp_path / "wider_face_split" / "wider_face_train_bbx_gt.txt").parent.mkdir()
    labels.write_text("\n".join(lines))
    data = face_recipe.split(labels, None, None, None)
    assert (len(data.training), len(data.held_out)) == (17, 3)
    assert all(len(each.boxes) == len(each.ignored) == 1 for each in data.training)
    small = {
        "scan_ferns": 16,
        "stage_ferns": [16],
        "object_pixels": (),
        "move_ferns": 16,
        "positives": 1000,
        "negatives": 1000,
        "search_tests": 128,
    }
    trained = face_recipe.train(data, **small, mining_effort=1.0, false_positives=100.0)
    assert trained.arrays["box_style"].tobytes() == b"wider"
    assert mien.evaluate_detector(trained, data.held_out).recall_at(1) > 0.6
