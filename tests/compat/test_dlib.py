"""Every expected value here comes from running dlib."""

import bz2

import dlib
import numpy as np
import pytest
from PIL import Image

import resources
from mien.compat import dlib as ours
from portraits import portrait
from synthetic import dlib_dat, random_forests, texture, written


def coordinates(found):
    return [(part.x, part.y) for part in found.parts()]


def random_rectangles(rng, image, count):
    """About half of them reach off the image."""
    size = np.array(image.shape[1::-1])
    for _ in range(count):
        corner = (size * rng.uniform(-0.15, 0.3, 2)).astype(int)
        yield dlib.rectangle(*corner.tolist(), *(corner + size * rng.uniform(0.5, 0.9)).astype(int).tolist())


def agreement(predictors, images, boxes_each):
    """Per coordinate, whether the two predictors give the same."""
    rng = np.random.default_rng(0)
    pairs = [
        [coordinates(predictor(image, box)) for predictor in predictors]
        for image in images
        for box in random_rectangles(rng, image, boxes_each)
    ]
    return np.equal(*np.swapaxes(pairs, 0, 1))


def both(path):
    return ours.shape_predictor(str(path)), dlib.shape_predictor(str(path))


@pytest.fixture
def path(tmp_path):
    return written(tmp_path, dlib_dat(*random_forests(0)), "model.dat")


def test_the_68_point_model_on_faces(on_each_target):
    predictors = both(resources.dlib_68())
    images = [np.array(Image.open(path)) for path in sorted(resources.data("landmarks/test").iterdir())[:150]]
    images[::2] = [np.dstack([grey, grey // 2 + 40, 255 - grey // 3]) for grey in images[::2]]
    for same in on_each_target(lambda: agreement(predictors, images, 3)):
        assert same.size == 450 * 136
        assert same.mean() >= 0.9999


@pytest.mark.parametrize(
    "sizes",
    [
        {"points": 1},
        {"points": 2},
        {"points": 37},
        {"pool": 2100},
        {"trees": 131},
        {"depth": 1},
        {"depth": 7, "trees": 3},
    ],
    ids=str,
)
def test_models_of_other_sizes(sizes, tmp_path):
    predictors = both(written(tmp_path, dlib_dat(*random_forests(1, **sizes)), "model.dat"))
    assert agreement(predictors, [texture(0, 90, 70), texture(1, 60, 85, 3)], 50).mean() >= 0.9999


def test_a_model_that_dlib_trained(tmp_path):
    rng = np.random.default_rng(0)
    images = [texture(seed, 50, 50) for seed in range(12)]
    parts = np.array([[12, 15], [36, 14], [25, 38]]) + rng.integers(-4, 5, (len(images), 3, 2))
    box = dlib.rectangle(5, 5, 44, 44)
    labels = [[dlib.full_object_detection(box, [dlib.point(*xy) for xy in own])] for own in parts.tolist()]
    options = dlib.shape_predictor_training_options()
    options.cascade_depth, options.num_trees_per_cascade_level, options.oversampling_amount = 3, 20, 4
    dlib.train_shape_predictor(images, labels, options).save(str(tmp_path / "model.dat"))
    assert agreement(both(tmp_path / "model.dat"), images, 10).mean() >= 0.9999


def test_bz2_and_mien_files_give_the_same_points(path, tmp_path):
    plain, theirs = both(path)
    plain.save(tmp_path / "saved.mien")
    for other in (
        written(tmp_path, bz2.compress(path.read_bytes()), "model.dat.bz2"),
        tmp_path / "saved.mien",
    ):
        assert agreement((ours.shape_predictor(other), theirs), [texture(0, 60, 60)], 10).all()


@pytest.mark.parametrize("rectangle", [ours.rectangle, dlib.rectangle])
def test_the_result_behaves_as_dlibs(rectangle, path):
    own, theirs = both(path)
    image = texture(0, 60, 60)
    found, expected = own(image, rectangle(3, 4, 50, 45)), theirs(image, dlib.rectangle(3, 4, 50, 45))
    assert (found.num_parts, found.rect, found.part(4)) == (
        expected.num_parts,
        expected.rect,
        expected.part(4),
    )
    assert coordinates(ours.full_object_detection(expected.rect, expected.parts())) == coordinates(expected)
    for result in (found, expected):
        with pytest.raises(IndexError):
            result.part(5)


def test_bad_boxes(path):
    predict, image = ours.shape_predictor(path), texture(0, 30, 30)
    with pytest.raises(TypeError, match="must be a rectangle"):
        predict(image, (1, 1, 9, 9))
    with pytest.raises(ValueError, match="positive width"):
        predict(image, ours.rectangle())


@pytest.mark.parametrize("channels", [None, 2, 3, 4])
def test_load_rgb_image(channels, tmp_path):
    name = str(tmp_path / "image.png")
    Image.fromarray(texture(0, 21, 13, channels)).save(name)
    np.testing.assert_array_equal(ours.load_rgb_image(name), dlib.load_rgb_image(name), strict=True)


def test_alpha_in_an_array_is_ignored(path):
    predict, rgba, box = ours.shape_predictor(path), texture(0, 60, 60, 4), ours.rectangle(3, 4, 50, 45)
    assert coordinates(predict(rgba, box)) == coordinates(predict(rgba[:, :, :3], box))


def test_a_whole_dlib_program_moves_over():
    image = np.asarray(portrait(512))

    def program(library):
        detector, predictor = (
            library.get_frontal_face_detector(),
            library.shape_predictor(str(resources.dlib_68())),
        )
        (box,) = detector(image, 1)
        assert box.width() == pytest.approx(box.height(), abs=1)
        return [box.left(), box.top(), box.right(), box.bottom()], [
            (part.x, part.y) for part in predictor(image, box).parts()
        ]

    (their_box, their_points), (our_box, our_points) = program(dlib), program(ours)
    np.testing.assert_allclose(our_box, their_box, atol=25)
    assert np.linalg.norm(np.subtract(our_points, their_points), axis=1).mean() < 2.5


def test_the_face_detector_takes_upsampling_and_a_threshold_as_dlibs_does():
    detector, small = ours.get_frontal_face_detector(), np.asarray(portrait(90))
    assert (len(detector(small)), len(detector(small, upsample_num_times=1))) == (0, 1)
    boxes, scores, kinds = detector.run(small, 1)
    assert (type(boxes), kinds) == (ours.rectangles, [0])
    assert [len(detector.run(small, 1, scores[0] + change)[0]) for change in (-0.01, 0.01)] == [1, 0]
    assert min(detector.run(small, 1, adjust_threshold=-9)[1]) >= -9
