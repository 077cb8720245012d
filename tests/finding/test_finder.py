import gc
import io
import pickle
import subprocess
import sys
import weakref
from functools import partial

import numpy as np
import pillow_heif
import pytest
from PIL import Image

import mien
import resources
from mien import _engine
from mien._base.model import kind_of, pack
from mien.finding.finder import Finder
from mien.imaging.images import Planes, without_chroma
from portraits import portrait, save_turned

FIELDS = ("boxes", "scores", "points", "confidences", "angles")
PICTURE = portrait()
RGB = np.asarray(PICTURE)
GREY = np.asarray(PICTURE.convert("L"))


def assert_same(faces, expected):
    assert len(expected)
    for name in FIELDS:
        np.testing.assert_array_equal(getattr(faces, name), getattr(expected, name), strict=True)


def distance(faces, expected):
    """Between the best faces' points, in face widths."""
    return np.linalg.norm(faces.points[0] - expected.points[0], axis=1).mean() / expected.boxes[0, 2]


def plain_fit(landmarker, centre, size, turn):
    """Fit from the mean shape in a turned square, with points as complex numbers."""
    start = centre + turn * size * ((landmarker.mean_shape - 0.5) @ [1, 1j])
    box = [centre.real + 0.5 - size / 2, centre.imag + 0.5 - size / 2, size, size]
    return landmarker.fit(RGB, box, initial=np.column_stack([start.real, start.imag]))[0] @ [1, 1j]


def test_it_is_the_bundled_detector_and_then_the_mean_of_two_fits():
    options = {"min_size": 30, "max_size": 200, "scale_factor": 1.15, "min_score": -2, "angles": [20]}
    found, landmarker = mien.Detector.load().detect(RGB, **options), mien.Landmarker.load()
    faces = mien.find_faces(RGB, **options)
    for name in ("boxes", "scores", "angles"):
        np.testing.assert_array_equal(getattr(faces, name), getattr(found, name), strict=True)
    assert {getattr(faces, name).dtype for name in FIELDS} == {np.dtype(np.float32)}

    # The detector's box is 1.31 times as high as the landmarker's square, and its centre 0.165 sides higher.
    (x, y, width, height), angle = found.boxes[0].tolist(), found.angles[0].item()
    side = np.hypot(width, height) / np.hypot(1, 1.31)
    centre = complex(x + width / 2 - 0.5, y + height / 2 - 0.5) + 0.165j * side * np.exp(
        -1j * np.radians(angle)
    )
    first = plain_fit(landmarker, centre, side, np.exp(-1j * np.radians(angle - np.clip(angle, -8, 8))))
    mean = (landmarker.mean_shape - 0.5) @ [1, 1j]
    axis, centre = np.linalg.lstsq(np.column_stack([mean, np.ones(68)]), first)[0]
    second = plain_fit(landmarker, centre, abs(axis), axis / abs(axis))
    np.testing.assert_allclose(faces.points[0] @ [1, 1j], (first + second) / 2, atol=1e-3)
    gap = np.abs(first - second).mean() / abs(axis)
    assert faces.confidences[0] == pytest.approx(1 / (1 + (gap / 0.03) ** 3), abs=1e-4)


@pytest.mark.parametrize(
    ("landmarker", "asked", "style"),
    [(None, None, "opencv"), (None, "dlib", "dlib"), ("dlib", None, None), ("dlib", "opencv", "opencv")],
)
def test_whose_boxes_an_opencv_cascade_draws_is_up_to_the_landmarker(landmarker, asked, style):
    landmarker = mien.Landmarker.load(landmarker and resources.dlib_68())
    finder = Finder.of(resources.haar_cascade("frontalface_default"), landmarker, box_style=asked)
    faces = finder.find(RGB)
    assert len(faces)
    np.testing.assert_array_equal(faces.points, landmarker.fit(RGB, faces.boxes, box_style=style))
    assert "box_style" not in {*finder.detector.card, *finder.detector.arrays}


@pytest.mark.parametrize(
    "call", [partial(mien.find_faces, RGB), partial(mien.find_faces_in, []), mien.Tracker]
)
@pytest.mark.parametrize("keyword", ["min_szie", "box_style"])
def test_an_unknown_option_is_refused(call, keyword):
    name = getattr(call, "func", call).__name__
    with pytest.raises(
        TypeError, match=rf"^{name}\(\) got an unexpected keyword argument '{keyword}'.*min_size"
    ):
        call(**{keyword: 40})


def test_no_face_gives_empty_arrays():
    faces = mien.find_faces(np.zeros((60, 80), np.uint8))
    assert [getattr(faces, name).shape for name in FIELDS] == [(0, 4), (0,), (0, 68, 2), (0,), (0,)]


def test_models_can_be_named_or_left_out():
    cascade = resources.haar_cascade("frontalface_default")
    faces = mien.find_faces(RGB, detector=cascade, landmarker="none")
    np.testing.assert_array_equal(faces.boxes, mien.Detector.load(cascade).detect(RGB).boxes)
    assert faces.points.shape == (len(faces), 0, 2)
    assert mien.find_faces(RGB, detector="none").boxes.tolist() == [[0, 0, *PICTURE.size]]
    with pytest.raises(TypeError, match="expected a Detector"):
        mien.find_faces(RGB, detector=mien.Landmarker.load())


def test_a_finder_pickles_without_the_bundled_models():
    finder = Finder.of(min_size=40, angles=[0])
    assert len(pickle.dumps(finder)) < 500
    assert pickle.loads(pickle.dumps(finder)) == finder
    other = Finder.of(resources.haar_cascade("frontalface_default"))
    assert_same(pickle.loads(pickle.dumps(other)).find(RGB), other.find(RGB))


@pytest.mark.parametrize(
    "array",
    [
        np.asfortranarray(RGB),
        RGB[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1],
        np.dstack([RGB, np.full_like(GREY, 255)]),
        RGB * np.uint16(257),
        RGB / 255,
    ],
    ids=["Fortran order", "negative strides", "opaque alpha", "16 bits", "floats"],
)
def test_any_array_gives_the_plain_ones_faces(array):
    assert_same(mien.find_faces(array), mien.find_faces(RGB))


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("Zoë 写真.PNG", "RGB"),
        ("a.png", "RGBA"),
        ("a.png", "LA"),
        ("a.png", "P"),
        ("a.gif", "P"),
        ("a.webp", "RGB"),
        ("a.TIFF", "CMYK"),
        ("a.pgm", "L"),
    ],
)
def test_any_lossless_file_gives_the_plain_copys_faces(name, mode, tmp_path):
    picture = PICTURE.convert(mode)
    picture.save(tmp_path / name, lossless=True)
    assert_same(mien.find_faces(tmp_path / name), mien.find_faces(np.asarray(picture.convert("RGB"))))


@pytest.mark.parametrize("suffix", ["png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_turned_file_gives_the_upright_copys_faces(orientation, suffix, tmp_path):
    path = save_turned(PICTURE, tmp_path / f"a.{suffix}", orientation, lossless=True, method=0)
    assert_same(mien.find_faces(path), mien.find_faces(RGB))


def test_a_turned_heic_is_read_by_a_program_that_never_set_it_up(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    stored = pillow_heif.from_pillow(PICTURE.transpose(Image.Transpose.ROTATE_90))
    stored.save(tmp_path / "a.HEIC", exif=exif.tobytes(), quality=90, enc_params={"preset": "ultrafast"})
    program = "import mien, pickle, sys; pickle.dump(next(mien.find_faces_in('.')).faces, sys.stdout.buffer)"
    faces = pickle.loads(subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path))
    assert faces.origin.size == PICTURE.size
    assert distance(faces, mien.find_faces(RGB)) < 0.02


@pytest.mark.parametrize(("mode", "orientation"), [("RGB", 1), ("RGB", 6), ("L", 3), ("CMYK", 8)])
def test_a_large_jpeg_is_scanned_small_and_reported_large(mode, orientation, tmp_path, monkeypatch):
    path = save_turned(portrait(1501).convert(mode), tmp_path / "a.jpg", orientation)
    whole = mien.find_faces(Image.open(path), min_size=400, max_size=1000)
    scanned, find_objects = [], _engine.find_objects

    def spy(detector, landmarker, pixels, threads, min_size, max_size, *others):
        scanned.append((without_chroma(pixels).shape[1], min_size, max_size))
        return find_objects(detector, landmarker, pixels, threads, min_size, max_size, *others)

    monkeypatch.setattr(_engine, "find_objects", spy)
    faces = mien.find_faces(path, min_size=400, max_size=1000)
    assert scanned == [(751, 200, 500)]
    assert distance(faces, whole) < 0.02
    np.testing.assert_allclose(faces.boxes[0], whole.boxes[0], atol=0.15 * whole.boxes[0, 2])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_reduced_coordinates_are_exact(orientation, tmp_path, monkeypatch):
    """The models are replaced by ones that find the centre of a blob, on sizes that 8 does not divide."""
    y, x = np.mgrid[:203, :251]
    blob = 255 * np.exp(-((x - 100.3) ** 2 + (y - 80.6) ** 2) / 500)
    path = save_turned(Image.fromarray(blob.astype(np.uint8)), tmp_path / "a.jpg", orientation, quality=100)

    def find_centre(self, pixels, threads, origin=None):
        assert pixels.shape == (26, 32)
        centre = [np.average(axis, weights=pixels) for axis in np.indices(pixels.shape)[::-1]]
        one = np.ones(1, np.float32)
        return mien.Faces(np.float32([[*centre, 1, 1]]), one, np.float32([[centre]]), one, one)

    monkeypatch.setattr(Finder, "find_in_pixels", find_centre)
    faces = mien.find_faces(path, min_size=1200)
    np.testing.assert_allclose(faces.points, [[(100.3, 80.6)]], atol=0.15)
    np.testing.assert_allclose(faces.boxes, [(100.8 - 4, 81.1 - 4, 8, 8)], atol=0.15)


def test_a_small_jpeg_gives_exactly_the_faces_of_its_pixels(tmp_path):
    PICTURE.save(tmp_path / "a.jpg")
    faces = mien.find_faces(tmp_path / "a.jpg", min_size=50)
    assert_same(faces, mien.find_faces(Image.open(tmp_path / "a.jpg"), min_size=50))


@pytest.mark.parametrize(("imported", "dimensions"), [(True, 3), (False, 2)])
def test_a_large_jpeg_is_decoded_to_grey_unless_a_peers_results_are_owed(
    imported, dimensions, tmp_path, monkeypatch
):
    portrait(1024).save(tmp_path / "a.jpg")
    detector = mien.Detector.load(resources.haar_cascade("frontalface_default"))
    if not imported:
        detector = mien.Detector(
            pack(kind_of(detector._container), {}, {**detector.arrays, "imported_from": ""})
        )
    monkeypatch.setattr(Finder, "find_in_pixels", lambda self, pixels, *_: pixels)
    pixels = mien.find_faces(tmp_path / "a.jpg", detector=detector)
    assert (pixels.shape[:2], pixels.ndim) == ((1200, 1024), dimensions)


@pytest.mark.parametrize("orientation", [1, 2, 6])
def test_a_large_jpegs_planes_give_the_faces_of_its_array(orientation, tmp_path, monkeypatch):
    path = save_turned(portrait(1001), tmp_path / "a.jpg", orientation, quality=90)
    faces, expected = (mien.find_faces(each, min_size=100) for each in (path, Image.open(path)))
    assert len(faces) == len(expected) == 1
    assert distance(faces, expected) < 0.01
    # Noise of one grey level moves a box by up to a tenth of its width.
    np.testing.assert_allclose(faces.boxes, expected.boxes, atol=0.12 * expected.boxes[0, 2])
    monkeypatch.setattr(Finder, "find_in_pixels", lambda self, pixels, *_: pixels)
    assert isinstance(mien.find_faces(path), Planes)


def test_wrong_limits_are_reported_as_given(tmp_path):
    PICTURE.save(tmp_path / "a.jpg")
    with pytest.raises(ValueError, match=r"800.*400"):
        mien.find_faces(tmp_path / "a.jpg", min_size=800, max_size=400)


def shown(faces):
    return np.asarray(Image.open(io.BytesIO(faces._repr_png_())))


def test_results_display_without_keeping_the_image():
    frame = RGB.copy()
    faces, watcher = mien.find_faces(frame), weakref.ref(frame)
    np.testing.assert_array_equal(shown(faces), mien.draw(RGB, faces.boxes, faces.points))
    copy = pickle.loads(pickle.dumps(faces))
    assert_same(copy, faces)
    del frame
    gc.collect()
    assert watcher() is None
    on_blank = mien.draw(np.full_like(RGB, 64), faces)
    np.testing.assert_array_equal(shown(faces), on_blank)
    np.testing.assert_array_equal(shown(copy), on_blank)


def test_a_files_results_display_small_after_pickling(tmp_path):
    portrait(1024).save(tmp_path / "a.jpg")
    picture = shown(pickle.loads(pickle.dumps(mien.find_faces(tmp_path / "a.jpg", min_size=256))))
    assert picture.shape == (800, 683, 3)
    assert np.abs(picture - np.asarray(portrait(683), int)).mean() < 5


class Pipe(io.RawIOBase):
    def __init__(self, data):
        self.readinto = io.BytesIO(data).readinto


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview, io.BytesIO, Pipe])
def test_an_image_in_memory_is_as_good_as_its_file(kind, tmp_path):
    path = save_turned(portrait(1024), tmp_path / "a.jpg", 6)
    data, expected = path.read_bytes(), mien.find_faces(path, min_size=256)
    faces = mien.find_faces(kind(data), min_size=256)
    assert_same(faces, expected)
    assert_same(mien.Tracker(min_size=256).update(kind(data)), mien.Tracker(min_size=256).update(path))
    np.testing.assert_array_equal(mien.align_faces(kind(data), faces), mien.align_faces(path, faces))
    on_blank = shown(pickle.loads(pickle.dumps(faces)))
    np.testing.assert_array_equal(shown(faces), on_blank if kind is Pipe else shown(expected))


def test_collected_results_do_not_hold_all_their_bytes(tmp_path):
    PICTURE.save(tmp_path / "a.jpg")
    results = [mien.find_faces((tmp_path / "a.jpg").read_bytes()) for _ in range(10)]
    assert [faces.origin.image is not None for faces in results] == [False] * 6 + [True] * 4


def test_the_results_of_a_closed_file_still_display(tmp_path):
    PICTURE.save(tmp_path / "a.png")
    with (tmp_path / "a.png").open("rb") as file:
        faces = mien.find_faces(file)
        np.testing.assert_array_equal(shown(faces), mien.draw(RGB, faces))
    np.testing.assert_array_equal(shown(faces), mien.draw(np.full_like(RGB, 64), faces))


def test_draw_takes_detections():
    found = mien.Detector.load().detect(RGB)
    np.testing.assert_array_equal(mien.draw(RGB, found), mien.draw(RGB, found.boxes))
    assert (np.asarray(mien.draw(RGB, found)) != RGB).any()


def test_importing_loads_nothing_heavy():
    program = "import sys, mien; mien.find_faces; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"PIL", "typer", "concurrent.futures", "mien.formats.labels"} & set(loaded)
