import io
import multiprocessing
import pickle
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import mien
import resources
from mien._base import streaming
from portraits import save_album

CASCADE = resources.haar_cascade("frontalface_default")


@pytest.fixture
def album(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return save_album("album", 12)


def assert_as_one_by_one(outcomes, paths, **options):
    assert [outcome.path for outcome in outcomes] == paths
    for path, faces, error in outcomes:
        assert error is None
        assert len(faces)
        np.testing.assert_array_equal(faces.points, mien.find_faces(path, **options).points)


@pytest.mark.parametrize("source", ["album", "album/*", "**/*.jpg", "album/**"])
def test_a_folder_or_pattern_gives_each_image_once_in_natural_order(source, album):
    Path("album/notes.txt").write_text("no image")
    assert_as_one_by_one(list(mien.find_faces_in(source)), album)


def test_a_name_that_exists_is_not_a_pattern(album):
    path = album[0].rename("album/[1].jpg")
    assert_as_one_by_one(list(mien.find_faces_in("album/[1].jpg")), [path])


def test_bad_files_do_not_stop_the_rest(album):
    album[1].write_bytes(album[1].read_bytes()[:2000])
    album[2].unlink()
    outcomes = list(mien.find_faces_in(album[:4]))
    assert [type(each.error) for each in outcomes[1:3]] == [mien.ImageError, FileNotFoundError]
    assert "1.jpg" in str(outcomes[1].error)
    assert outcomes[1].faces is outcomes[1].error.__traceback__ is None
    assert_as_one_by_one(outcomes[::3], album[:4:3])


@pytest.mark.parametrize(("size", "angles"), [((66000, 40), [0, 45]), ((2**24 + 1, 1), None)])
def test_an_image_that_cannot_be_searched_fails_alone(size, angles, album):
    Image.new("1", size).save("strip.png")
    first, strip, last = mien.find_faces_in([album[0], "strip.png", album[1]], angles=angles)
    assert isinstance(strip.error, mien.ImageError)
    assert str(strip.error).startswith("strip.png: ")
    assert_as_one_by_one([first, last], album[:2], angles=angles)


@pytest.mark.parametrize("in_processes", [False, True])
def test_bytes_and_files_that_are_closed_at_once_give_their_paths_faces(in_processes, album):
    album[5].write_bytes(b"no image")
    given = []

    def sources():
        for kind, path in zip((bytes, bytearray, memoryview, io.BytesIO), album, strict=False):
            given.append(kind(path.read_bytes()))
            yield given[-1]
        for path, mode in zip(album[4:7], ("rb", "rb", "r"), strict=True):
            with path.open(mode) as file:
                given.append(file)
                yield file

    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        outcomes = list(mien.find_faces_in(sources(), executor=pool if in_processes else None))
    assert all(outcome.path is source for outcome, source in zip(outcomes, given, strict=True))
    for outcome, path in zip(outcomes[:5], album, strict=False):
        np.testing.assert_array_equal(outcome.faces.points, mien.find_faces(path).points)
    assert str(outcomes[5].error).startswith(f"{album[5]}: not an image")
    assert str(outcomes[6].error).startswith(f"{album[6]}: is open as text")


@pytest.mark.parametrize("kind", [bytes, io.BytesIO])
def test_one_image_in_memory_is_a_batch_of_one(kind, album):
    (outcome,) = mien.find_faces_in(kind(album[0].read_bytes()))
    assert len(outcome.faces) == 1


def test_a_bad_option_is_raised(album):
    with pytest.raises(ValueError, match="scale factor"):
        list(mien.find_faces_in(album, scale_factor=0.5))


@pytest.mark.parametrize("own_pool", [False, True])
def test_only_a_few_paths_are_taken_ahead(own_pool, album):
    taken = count()
    endless = (album[0] for _ in taken)
    with ThreadPoolExecutor(2) as pool:
        outcomes = mien.find_faces_in(endless, executor=pool if own_pool else None, in_flight=3)
        for _ in range(5):
            next(outcomes)
        outcomes.close()
    assert next(taken) == 5 + 2


def test_processes_in_another_folder_give_the_same(album, monkeypatch):
    detector = mien.Detector.load(CASCADE)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(int).result()
        monkeypatch.chdir("album")
        paths = [Path(path.name) for path in album]
        outcomes = list(mien.find_faces_in(paths, executor=pool, detector=detector, in_flight=2))
    assert_as_one_by_one(outcomes, paths, detector=detector)


class ForgetfulWorker(Executor):
    """Runs each task at once, and is as good as replaced before the seventh."""

    def __init__(self):
        self.sizes = []

    def submit(self, function, *arguments):
        self.sizes.append(len(pickle.dumps(arguments)))
        if len(self.sizes) == 7:
            streaming._opened.clear()
        future = Future()
        future.set_result(function(*arguments))
        return future


def test_a_model_is_sent_again_only_to_a_new_worker(album):
    detector, worker = mien.Detector.load(CASCADE), ForgetfulWorker()
    outcomes = list(mien.find_faces_in(album, executor=worker, detector=detector, in_flight=1))
    assert_as_one_by_one(outcomes, album, detector=detector)
    assert [index for index, size in enumerate(worker.sizes) if size > detector.nbytes] == [0, 7]
