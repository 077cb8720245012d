import json
import pickle

import dlib
import numpy as np
import pytest

import mien
import resources
from mien import Landmarker, ModelError
from mien.imaging.images import as_pixels
from mien.landmarks.face_box_styles import face_box_arrays
from mien.landmarks.forests import read_levels
from mien.landmarks.leaf_codes import decode
from synthetic import landmarker, random_forests, texture

IMAGE = texture(0, 90, 70)
BOXES = np.array([[20.3, 10.6, 45.2, 40.9], [-15, -10, 60, 50], [50, 30, 70, 66], [500, 500, 9, 9]])
SIZES = [
    *({"points": points} for points in (1, 2, 7, 12, 33, 101)),
    *({"depth": depth, "trees": 5} for depth in range(1, 8)),
    *({"pool": pool} for pool in (1, 129, 2049, 4200)),
    *({"trees": trees} for trees in (1, 33, 131)),
]


def as_complex(pairs):
    return np.array(pairs, np.float64).reshape(-1, 2) @ [1, 1j]


def plain_fit(mean, levels, box, start=None):
    """Kazemi and Sullivan's algorithm, with shapes as complex numbers."""
    centred = as_complex(mean) - as_complex(mean).mean()
    shape = as_complex(mean if start is None else start)

    def in_image(unit):
        return np.column_stack([unit.real, unit.imag]) * box[2:] + box[:2] - 0.5

    for level in levels:
        turn = np.vdot(centred, shape) / np.vdot(centred, centred) if len(shape) > 1 else 1
        places = np.floor(in_image(shape[level.anchors] + turn * as_complex(level.offsets)) + 0.5)
        x, y = places.clip(0, np.array(IMAGE.shape[::-1]) - 1).astype(int).T
        pixels = IMAGE[y, x].astype(int)
        for (first, second, threshold), leaves in zip(level.splits, decode(level), strict=True):
            node = 0
            while node < len(first):
                node = 2 * node + (1 if pixels[first[node]] - pixels[second[node]] > threshold[node] else 2)
            shape = shape + turn * as_complex(leaves[node - len(first)])
    return in_image(shape)


@pytest.fixture
def model():
    return landmarker(*random_forests(0))


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_fit_equals_a_plain_loop(sizes, on_each_target):
    mean, levels = random_forests(1, **sizes)
    model = landmarker(mean, levels)
    first, *others = on_each_target(lambda: model.fit(IMAGE, BOXES))
    np.testing.assert_allclose(first, [plain_fit(mean, levels, box) for box in BOXES], atol=1e-3)
    assert all(np.array_equal(first, other) for other in others)


@pytest.mark.parametrize("leaf_bytes", [16, 56, 160])
@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_a_compact_model_fits_as_its_decoded_leaves(sizes, leaf_bytes, on_each_target):
    # One level, since a second would turn a rounding error into another pixel.
    mean, levels = random_forests(2, levels=1, **sizes)
    model = landmarker(mean, levels).compact(leaf_bytes)
    coded = read_levels(model.arrays)
    assert (coded[0].code_bytes or mean.nbytes) <= leaf_bytes
    first, *others = on_each_target(lambda: model.fit(IMAGE, BOXES))
    np.testing.assert_allclose(first, [plain_fit(mean, coded, box) for box in BOXES], atol=5e-3)
    assert all(np.array_equal(first, other) for other in others)


@pytest.mark.parametrize(("points", "loss"), [(1, 0), (6, 0), (7, 1e-3), (15, 1e-3), (23, 0.01), (40, 0.15)])
def test_codes_keep_as_much_of_each_leaf_as_their_bytes_allow(points, loss):
    mean, levels = random_forests(3, points, levels=1)
    coded = read_levels(landmarker(mean, levels).compact(48).arrays)[0]
    # What a tree's leaves share moves between trees, so only differences within a tree are kept.
    original, decoded = (np.diff(decode(level), axis=1) for level in (levels[0], coded))
    assert np.linalg.norm(decoded - original) <= loss * np.linalg.norm(original)
    np.testing.assert_allclose(decode(coded).mean(1).sum(0), levels[0].leaves.mean(1).sum(0), atol=2e-3)


def test_the_compact_68_point_model_is_small_and_nearly_as_accurate():
    exact = Landmarker.load(resources.dlib_68())
    compact, find_faces = exact.compact(), dlib.get_frontal_face_detector()
    labels = resources.data("landmarks/test_68.json")
    coco = json.loads(labels.read_text())
    names = {image["id"]: image["file_name"] for image in coco["images"]}
    errors = []
    for face in coco["annotations"]:
        image, truth = (
            as_pixels(labels.parent / names[face["image_id"]]),
            np.reshape(face["keypoints"], (68, 3))[:, :2],
        )
        for box in find_faces(image.copy()):
            if box.contains(*truth[30].astype(int).tolist()):
                fits = [
                    model.fit(image, [box.left(), box.top(), box.width(), box.height()])[0]
                    for model in (exact, compact)
                ]
                errors.append(
                    np.linalg.norm(fits - truth, axis=2).mean(axis=1) / np.linalg.norm(truth[36] - truth[45])
                )
    assert len(errors) > 250
    before, after = np.mean(errors, axis=0)
    assert after < 1.02 * before < 0.05
    assert compact.nbytes <= 8e6


@pytest.mark.parametrize(("points", "most"), [(1, 0), (5, 0), (7, 0), (8, 0.003), (12, 0.003)])
def test_a_dlib_model_with_few_points_survives_compacting(points, most, tmp_path):
    """Its mean move, in box sizes, from where dlib puts the points of faces that it was not trained on."""
    faces = mien.read_dataset(resources.data("landmarks/test_68.json"))[:90]
    images, boxes = (
        [as_pixels(each.image).copy() for each in faces],
        [each.boxes[0].round() for each in faces],
    )
    rectangles = [
        dlib.rectangle(*map(int, (x, y, x + width - 1, y + height - 1))) for x, y, width, height in boxes
    ]
    labels = [
        [
            dlib.full_object_detection(
                rectangle, [dlib.point(*map(int, at)) for at in each.points[0, 36 : 36 + points]]
            )
        ]
        for each, rectangle in zip(faces, rectangles, strict=True)
    ]
    options = dlib.shape_predictor_training_options()
    options.cascade_depth, options.num_trees_per_cascade_level, options.oversampling_amount = 6, 40, 5
    theirs = dlib.train_shape_predictor(images[:60], labels[:60], options)
    theirs.save(str(tmp_path / "model.dat"))
    ours, moves = Landmarker.load(tmp_path / "model.dat").compact(), []
    for image, box, rectangle in zip(images[60:], boxes[60:], rectangles[60:], strict=True):
        expected = [(part.x, part.y) for part in theirs(image, rectangle).parts()]
        moves.append(np.linalg.norm(np.floor(ours.fit(image, box)[0] + 0.5) - expected, axis=1) / box[2])
    assert np.mean(moves) <= most


def test_initial_points_replace_the_mean():
    mean, levels = random_forests(4)
    start, box = mean.reshape(-1, 2)[::-1], BOXES[0]
    found = landmarker(mean, levels).fit(IMAGE, box, initial=start * box[2:] + box[:2] - 0.5)
    np.testing.assert_allclose(found[0], plain_fit(mean, levels, box, start), atol=1e-3)


@pytest.mark.parametrize("starts", [None, 1, 4])
def test_several_starts_give_their_median(starts):
    mean, levels = random_forests(5)
    shapes = np.float32([mean, mean + 0.1, mean * 0.8, mean - 0.05])
    model = landmarker(mean, levels, other_starts=shapes[1:], default_starts=3)
    expected = np.median(
        [plain_fit(mean, levels, BOXES[0], shape) for shape in shapes[: starts or 3]], axis=0
    )
    np.testing.assert_allclose(model.fit(IMAGE, BOXES[0], starts=starts)[0], expected, atol=1e-3)


def test_box_style_redraws_the_box():
    model = landmarker(*random_forests(0), **face_box_arrays("300w"))
    # OpenCV draws the box (20, 20, 50, 50) 1.21 times as large and 17% higher.
    first = model.fit(IMAGE, [20, 20, 50, 50])[0]
    size = np.ptp(first, axis=0) / np.ptp(model.mean_shape, axis=0)
    second = model.fit(IMAGE, [*(first.min(axis=0) - model.mean_shape.min(axis=0) * size), *size])
    np.testing.assert_allclose(
        model.fit(IMAGE, [14.75, 6.25, 60.5, 60.5], box_style="opencv")[0], second[0], atol=1e-2
    )
    np.testing.assert_array_equal(model.fit(IMAGE, [20, 20, 50, 50], box_style="300w")[0], first)
    with pytest.raises(ValueError, match="got 'yolo'"):
        model.fit(IMAGE, BOXES, box_style="yolo")


def test_one_box_none_and_the_whole_image(model):
    assert model.fit(IMAGE, []).shape == (0, 5, 2)
    whole = model.fit(IMAGE)
    assert (whole.shape, whole.dtype) == ((1, 5, 2), np.float32)
    np.testing.assert_array_equal(whole, model.fit(IMAGE, (0, 0, 90, 70)))


def test_threads_strides_and_pickling_change_nothing(model):
    boxes = np.random.default_rng(0).uniform(5, 60, (40, 4))
    expected = np.concatenate([model.fit(IMAGE, box) for box in boxes])
    backwards = IMAGE[::-1, ::-1].copy()[::-1, ::-1]
    opaque = np.dstack([IMAGE, IMAGE, IMAGE, np.full_like(IMAGE, 255)])
    for image in (IMAGE, backwards, np.broadcast_to(IMAGE[:, :, None], (70, 90, 3)), opaque):
        np.testing.assert_array_equal(
            pickle.loads(pickle.dumps(model)).fit(image, boxes, threads=3), expected
        )


def test_the_far_corner_of_a_hundred_megapixels(model):
    image = np.zeros((10_000, 10_000), np.uint8)
    image[-270:, -290:] = near = np.pad(IMAGE, ((200, 0), (200, 0)))
    box, shift = np.array([220, 210, 50, 50]), np.array([9710, 9730, 0, 0])
    np.testing.assert_allclose(model.fit(image, box + shift) - shift[:2], model.fit(near, box), atol=2e-3)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        *(
            ({"boxes": [BOXES[0], box]}, "box 1 is")
            for box in [(np.nan, 0, 5, 5), (0, 0, np.inf, 5), (0, 0, 0, 5), (0, 0, 5, -1)]
        ),
        ({"boxes": [[1, 2, 3]]}, r"shape \(1, 3\)"),
        ({"boxes": ["a", "b", "c", "d"]}, "dtype <U1"),
        ({"initial": np.zeros((1, 4, 2))}, r"shape \(1, 5, 2\), got \(1, 4, 2\)"),
        ({"initial": np.full((5, 2), np.nan)}, "not finite"),
        ({"initial": np.zeros((5, 2)), "starts": 2}, "one start"),
        ({"starts": 2}, "starts must be 1 to 1"),
        ({"box_style": "dlib"}, "knows only the boxes that it was trained on"),
    ],
)
def test_bad_arguments(options, cause, model):
    with pytest.raises(ValueError, match=cause):
        model.fit(IMAGE, **options)


@pytest.mark.parametrize(
    ("card", "cause"), [({"point_names": ["a"]}, "name 5 points"), ({"box_style": "x"}, "box style 'x'")]
)
def test_bad_cards(card, cause):
    with pytest.raises(ModelError, match=cause):
        landmarker(*random_forests(0), card=card)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"box_style": "yolo"}, "unknown box style 'yolo'"),
        ({"box_style_names": "300w dlib"}, "do not match their names"),
        ({"box_styles": np.zeros((4, 5))}, "out of range"),
        ({"box_styles": np.full((4, 5), np.nan)}, "out of range"),
        ({"tall_boxes": np.array([4.0, 1, 1, 1])}, "must name one box style"),
        ({"tall_boxes": np.full(4, np.nan)}, "must name one box style"),
    ],
)
def test_bad_box_styles(arrays, cause):
    with pytest.raises(ModelError, match=cause):
        landmarker(*random_forests(0), **face_box_arrays("300w") | arrays)
