import bz2

import numpy as np
import pytest

from mien import Landmarker, ModelError
from mien.landmarks.forests import read_levels
from synthetic import dlib_dat, dlib_integers, random_forests, written

MEAN, (LEVEL,) = random_forests(0, points=2, levels=1, pool=4, trees=2, depth=2)
FILE = dlib_dat(MEAN, [LEVEL])


def changed(**parts):
    return dlib_dat(MEAN, [LEVEL._replace(**parts)])


def test_every_number_is_read_exactly(tmp_path):
    model = Landmarker.load(written(tmp_path, FILE, "model.dat"))
    np.testing.assert_array_equal(model.mean_shape.ravel(), MEAN, strict=True)
    for found, expected in zip(read_levels(model.arrays)[0], LEVEL, strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)


def test_every_truncation_is_refused(tmp_path):
    for size in range(2, len(FILE)):
        with pytest.raises(ModelError, match=r"model\.dat: at byte \d+: truncated"):
            Landmarker.load(written(tmp_path, FILE[:size], "model.dat"))


BAD_FILES = {
    "anchors a pixel to point 2 of 2": changed(anchors=[0, 1, 2, 0]),
    "an index is out of range": changed(anchors=[0, 1, -1, 0]),
    "splits on pixel 4 of 4": changed(splits=np.full_like(LEVEL.splits, 4)),
    "unequal numbers of anchors and offsets": changed(offsets=LEVEL.offsets[:3]),
    "a leaf does not match the mean shape": changed(leaves=LEVEL.leaves[:, :, :2]),
    "leaves do not match its splits": changed(leaves=LEVEL.leaves[:, :3]),
    "tree 0 has 2 splits, but trees must be complete": changed(splits=LEVEL.splits[:, :, :2]),
    "the mean shape has 3 coordinates": dlib_dat(MEAN[:3], []),
    "not one column": dlib_integers(1, -1, -2, 0, 0, 0, 0),
    "a count is out of range": dlib_integers(1, -(2**40), -1),
    "not a number in dlib's binary encoding": b"\x01\x01" + b"hello" * 4,
    "the bz2 stream ends early": bz2.compress(FILE)[:-20],
    "damaged bz2 stream": b"BZh9" + bytes(40),
    "the limit for an archive of its size": bz2.compress(FILE) + bz2.compress(bytes(2**20)) * 20,
    "does not hold a dlib shape predictor": bz2.compress(b"hello"),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_bad_files_give_the_path_and_the_cause(cause, tmp_path):
    with pytest.raises(ModelError, match=rf"model\.dat: .*{cause}"):
        Landmarker.load(written(tmp_path, BAD_FILES[cause], "model.dat"))
