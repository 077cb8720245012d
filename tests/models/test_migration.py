"""Release 0.2.0 kept a model's box style, and where it was imported from, in the card alone."""

import numpy as np
import pytest

import mien
import resources
from mien._base.model import kind_of, pack
from mien.finding.finder import Finder
from mien.landmarks.face_box_styles import face_box_arrays
from portraits import portrait
from synthetic import landmarker, random_forests

PHOTO = np.asarray(portrait())
NEWER_ARRAYS = {"imported_from", *face_box_arrays("300w")}


def as_saved_before(model, **card):
    assert NEWER_ARRAYS & model.arrays.keys()
    arrays = {name: array for name, array in model.arrays.items() if name not in NEWER_ARRAYS}
    return type(model).from_bytes(pack(kind_of(model._container), model.card | card, arrays).bytes())


@pytest.mark.parametrize("from_opencv", [False, True])
@pytest.mark.parametrize("from_dlib", [False, True])
def test_old_and_new_files_find_the_same_in_any_pairing(from_opencv, from_dlib):
    detector = mien.Detector.load(resources.haar_cascade("frontalface_default") if from_opencv else "face")
    model = mien.Landmarker.load(resources.dlib_68() if from_dlib else "face_68")
    old_detector = as_saved_before(detector, box_style="opencv" if from_opencv else "wider")
    old_model = as_saved_before(model)
    expected = Finder.of(detector, model, min_size=60).find(PHOTO)
    assert len(expected)
    for pair in ((old_detector, old_model), (old_detector, model), (detector, old_model)):
        finder = Finder.of(*pair, min_size=60)
        np.testing.assert_array_equal(finder.find(PHOTO).points, expected.points)
        # Only our own models may read a JPEG's grey, and every face landmarker allows a reduced image.
        assert finder._decoding() == (1, not from_opencv and not from_dlib)
        assert finder._replace(min_size=300)._decoding() == (2, not from_dlib)


@pytest.mark.parametrize("own", ["300w", "dlib", "opencv", "wider"])
@pytest.mark.parametrize("style", [None, "300w", "dlib", "opencv", "wider"])
def test_an_old_landmarker_knows_every_style(own, style):
    forests, boxes = random_forests(0), np.random.default_rng(0).uniform(40, 90, (50, 4))
    old, new = landmarker(*forests, card={"box_style": own}), landmarker(*forests, **face_box_arrays(own))
    np.testing.assert_array_equal(
        old.fit(PHOTO, boxes, box_style=style), new.fit(PHOTO, boxes, box_style=style)
    )


def test_where_there_are_arrays_the_card_only_describes():
    model = mien.Landmarker.load()
    relabelled = mien.Landmarker(pack("shape model", {"box_style": "opencv"}, model.arrays))
    np.testing.assert_array_equal(
        mien.find_faces(PHOTO, landmarker=relabelled).points, mien.find_faces(PHOTO).points
    )


def test_a_landmarker_without_a_style_needs_the_whole_jpeg():
    assert Finder.of(landmarker=landmarker(*random_forests(0)), min_size=300)._decoding() == (1, True)
