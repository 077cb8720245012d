"""dlib's shape predictors."""

from collections.abc import Buffer
from typing import Any

import numpy as np

from mien import _engine
from mien._base.model import Arrays, pack
from mien.landmarks.face_box_styles import face_box_arrays
from mien.landmarks.forests import ARRAY_TYPES, KIND, Level, read_levels, with_levels
from mien.landmarks.leaf_codes import check_decodable, decode

# dlib's way of reading an image, which an imported model keeps and an exported one must have.
DLIB_ARITHMETIC = {
    "grey_formula": 1,
    "box_inset": 1,
    "clamps": 0,
    "equalises": 0,
    "rotates_leaves": 0,
    "default_starts": 1,
}
# A model with as many points as one of dlib's published face models is taken for one.
_FACE_POINT_COUNTS = (5, 68)


def read_shape_predictor(data: Buffer, source: str) -> _engine.Container:
    """Convert the contents of a .dat file. ``source`` is its name, for the card."""
    unused = {
        name: np.empty(0, dtype) for name, dtype in (ARRAY_TYPES | {"other_starts": np.float32}).items()
    }
    read = _engine.read_dlib(np.frombuffer(data, np.uint8))
    arrays: dict[str, Any] = {**unused, **read, **DLIB_ARITHMETIC, "imported_from": "dlib"}
    is_face = len(arrays["mean_shape"]) // 2 in _FACE_POINT_COUNTS
    card = {"imported_from": "dlib", "source": source, "box_style": "dlib" if is_face else None}
    return pack(KIND, card, arrays | face_box_arrays("dlib") if is_face else arrays)


def write_shape_predictor(arrays: Arrays) -> memoryview:
    if any(arrays[name][0] != value for name, value in DLIB_ARITHMETIC.items()):
        raise ValueError(
            'this model reads images in a way that dlib cannot; train it with export="dlib" or -o X.dat'
        )
    stored = read_levels(arrays)
    check_decodable(stored)
    levels = [Level(*level[:3], leaves=decode(level)) for level in stored]
    return _engine.ShapeModel(with_levels({}, arrays, levels)).to_dlib().data
