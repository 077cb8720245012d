import numpy as np
import pytest
from PIL import Image

import mien
import resources
from clips import noisy, scene, walk
from mien import _engine
from mien.finding.tracking import SCAN_EVERY
from mien.finding.tracking.shapes import Shape

CASCADE = resources.haar_cascade("frontalface_default")
MODELS = pytest.mark.parametrize(
    "models",
    [{}, {"landmarker": "none"}, {"detector": CASCADE}, {"detector": CASCADE, "landmarker": "none"}],
    ids=["bundled", "no points", "classic", "classic, no points"],
)
LEFT, RIGHT = (100, 120), (300, 120)


def track(frames, **options):
    return list(map(mien.Tracker(min_size=40, **options).update, frames))


def ids(results):
    """From left to right."""
    return [faces.ids[np.argsort(faces.boxes[:, 0])].tolist() for faces in results]


def centres(results):
    return np.array([faces.boxes[0, :2] + faces.boxes[0, 2:] / 2 for faces in results])


def gap(points, others):
    return np.linalg.norm(points - others, axis=-1).mean()


@pytest.fixture
def searched(monkeypatch):
    """The shape of each image that a detector is given."""
    shapes, find_objects = [], _engine.find_objects

    def spy(detector, landmarker, image, *options):
        shapes.append(image.shape)
        return find_objects(detector, landmarker, image, *options)

    monkeypatch.setattr(_engine, "find_objects", spy)
    return shapes


@MODELS
def test_the_first_frame_gives_what_find_faces_gives(models):
    frame = scene(LEFT, RIGHT)
    (tracked,), found = track([frame], **models), mien.find_faces(frame, min_size=40, **models)
    assert tracked.ids.tolist() == [0, 1]
    for name in ("boxes", "scores", "points", "confidences", "angles"):
        np.testing.assert_allclose(getattr(tracked, name), getattr(found, name), atol=1e-3, strict=True)


@MODELS
def test_a_moving_face_keeps_its_id_and_its_box(models):
    results = track(walk(35), **models)
    assert ids(results) == [[0]] * 35
    assert np.ptp(centres(results) - np.outer(range(35), (4, 0)), axis=0).max() < 8


def test_the_detector_rests_between_scans(searched):
    track(walk(21), scan_every=10)
    assert searched == [(240, 400, 3)] * 3


def test_without_points_only_the_neighbourhood_is_searched_between_scans(searched):
    track(walk(5), landmarker="none")
    assert len(searched) == 5
    assert max(width for _, width, _ in searched[1:]) < 200


@MODELS
def test_a_newcomer_is_found_at_the_next_scan(models):
    results = track([scene(RIGHT)] + [scene(LEFT, RIGHT)] * SCAN_EVERY, **models)
    assert ids(results) == [[0]] * SCAN_EVERY + [[1, 0]]


@MODELS
def test_a_cut_drops_the_old_face_and_finds_the_new_at_once(models):
    assert ids(track([scene(LEFT)] * 3 + [scene(RIGHT)] * 2, **models)) == [[0]] * 3 + [[1]] * 2


def test_a_cut_from_an_empty_scene_is_searched_at_once():
    assert ids(track([np.zeros_like(scene())] * 3 + [scene(LEFT)])) == [[], [], [], [0]]


@pytest.mark.parametrize("points", [slice(30, 31), slice(36, 48, 3)], ids=["one point", "four"])
def test_a_landmarker_of_ones_own_is_followed(points):
    frames = walk(12)
    found = [mien.find_faces(frame, min_size=40) for frame in frames]
    truth = [faces.points[:1, points] for faces in found]
    data = mien.read_dataset(frames, boxes=[faces.boxes[:1] for faces in found], points=truth)
    results = track(frames, landmarker=mien.train_landmarker(data, levels=4, trees=32, oversampling=20))
    assert ids(results) == [[0]] * 12
    assert gap(results[-1].points, truth[-1]) < 3


def test_confident_points_alone_do_not_keep_a_face(monkeypatch):
    monkeypatch.setattr(_engine, "follow", lambda _, __, points, *___: (points, np.ones(len(points))))
    wall = noisy(scene(), np.random.default_rng(0), 30)
    assert ids(track([scene(LEFT)] * 2 + [wall] * 2)) == [[0], [0], [], []]


def test_a_face_with_poor_points_is_kept_while_the_detector_sees_it(monkeypatch):
    monkeypatch.setattr(Shape, "of", lambda points, _, template, of=Shape.of: of(points, 0.1, template))
    results = track(walk(8))
    assert ids(results) == [[0]] * 8
    assert all(faces.confidences[0] < 0.5 for faces in results)


@MODELS
@pytest.mark.parametrize(("absence", "identity"), [(1, 0), (5, 0), (6, 1)])
def test_an_id_survives_a_short_absence(absence, identity, models):
    frames = [scene(LEFT)] * 2 + [scene()] * absence + [scene(LEFT)]
    assert ids(track(frames, scan_every=3, **models))[2:] == [[]] * absence + [[identity]]


@MODELS
def test_a_face_that_leaves_is_dropped(models):
    results = ids(track([scene((x, 120)) for x in range(300, 500, 8)], **models))
    assert results[:8] == [[0]] * 8
    assert results[-7:] == [[]] * 7


def test_a_vanished_face_does_not_take_its_neighbour():
    pair = [scene((150, 120), (225, 120), side=100)] * 2
    before, _, *after = ids(track(pair + [scene((225, 120), side=100)] * 3))
    assert len(before) == 2
    assert after == [before[1:]] * 3


def test_faces_that_cross_are_never_doubled():
    frames = [scene((300 - step, 120), (100 + step, 120)) for step in range(0, 200, 5)]
    results = ids(track(frames + frames[-1:] * SCAN_EVERY))
    front = results[0][0]
    assert all(front in each and len(each) <= 2 for each in results)
    assert results[20] == [front]
    assert results[-1][1:] == [front]


@pytest.mark.parametrize("models", [{}, {"detector": CASCADE}], ids=["bundled", "classic"])
def test_a_face_is_followed_as_it_rolls(models):
    results = track([scene((200, 120), angle=angle) for angle in range(0, 121, 3)], **models)
    assert ids(results) == [[0]] * 41
    across, down = results[-1].points[0, 45] - results[-1].points[0, 36]
    assert np.degrees(np.arctan2(-down, across)) == pytest.approx(120, abs=8)
    assert results[-1].angles[0] == pytest.approx(120, abs=12)


def test_size_limits_hold_near_a_known_face():
    frames = [scene((200, 120), side=side) for side in range(120, 220, 5)]
    limit = 1.3 * mien.find_faces(frames[0]).boxes[0, 2]
    results = track(frames, max_size=limit, landmarker="none")
    assert (len(results[0]), len(results[-1])) == (1, 0)


def test_frames_may_change_size_and_kind():
    frame = Image.fromarray(scene(LEFT, RIGHT))
    frames = [frame, frame.resize((800, 480)).convert("L"), np.asarray(frame.convert("RGBA")) / 255]
    first, doubled, last = results = track(frames)
    assert ids(results) == ids([first]) * 3
    for faces, scale in ((doubled, 2), (last, 1)):
        assert gap(faces.points[faces.ids.argsort()] / scale, first.points) < 1.5


def test_a_tiny_frame_has_no_faces():
    faces = track([scene(LEFT), np.zeros((1, 1), np.uint8)])[-1]
    assert (faces.boxes.shape, faces.points.shape, faces.ids.shape) == ((0, 4), (0, 68, 2), (0,))


def test_without_a_detector_the_frame_is_the_face():
    x, y, width, height = mien.find_faces(scene(LEFT)).boxes[0].astype(int)
    crop = scene(LEFT)[y : y + height, x : x + width]
    results = track([crop] * 3, detector="none")
    assert ids(results) == [[0]] * 3
    assert gap(results[-1].points, mien.find_faces(crop, detector="none").points) < 0.01


def test_reset_forgets_everything():
    frames, own = walk(4), mien.Tracker(min_size=40)
    own.update(scene(LEFT, RIGHT))
    own.reset()
    for again, fresh in zip(map(own.update, frames), track(frames), strict=True):
        assert again.ids.tolist() == [0]
        np.testing.assert_array_equal(again.points, fresh.points)


def test_a_still_face_has_a_third_of_the_jitter():
    random, still = np.random.default_rng(0), scene(LEFT)
    frames = [noisy(still, random) for _ in range(50)]
    both = track(frames)[10:], [mien.find_faces(frame, min_size=40) for frame in frames[10:]]
    for name in ("points", "boxes"):
        ours, theirs = (np.diff([getattr(faces, name)[0] for faces in each], axis=0).std() for each in both)
        assert ours < theirs / 3


@pytest.mark.parametrize("speed", [0.5, 3, 15])
def test_points_keep_up_with_a_sudden_start_and_stop(speed):
    shifts = speed * np.clip(np.arange(30) - 10, 0, 12)

    def worst_lag(random):
        results = track([noisy(scene((100 + shift, 120)), random) for shift in shifts])
        positions = np.array([faces.points[0, :, 0].mean() for faces in results])
        return np.abs(positions - positions[10] - shifts)[10:].max()

    # The worst frame depends much on the noise, so one draw of it says little.
    assert np.median([worst_lag(np.random.default_rng(seed)) for seed in range(5)]) < 0.7


def test_ids_are_drawn():
    frame = scene(LEFT)
    (faces,) = track([frame])
    assert mien.draw(frame, faces).tobytes() != mien.draw(frame, faces.boxes, faces.points).tobytes()


def test_scan_every_is_checked():
    with pytest.raises(ValueError, match="scan_every must be at least 1, got 0"):
        mien.Tracker(scan_every=0)


@pytest.mark.parametrize("name", ["book", "night", "sister", "walk"])
def test_a_real_clip_keeps_the_face_that_find_faces_sees(name):
    frames = [frame.pixels for frame in mien.read_frames(resources.data(f"video/{name}.mkv"))]
    results = track(frames)
    assert ids(results) == [[0]] * len(frames)
    found = [mien.find_faces(frame, min_size=40).points[0] for frame in frames[::5]]
    assert gap(np.array([faces.points[0] for faces in results[::5]]), found) < 1
