"""dlib's shape predictors."""

import bz2
from pathlib import Path

import numpy as np

from mien import _engine
from mien._base.model import Arrays, pack
from mien.errors import ModelError
from mien.landmarks.forests import ARRAY_TYPES, KIND, Level, read_levels, with_levels
from mien.landmarks.leaf_codes import check_decodable, decode

MAX_BYTES = 2**31
# Trained leaves hardly compress, but two kilobytes of bzip2 can hold MAX_BYTES of zeros.
_FREE_UNPACKED_BYTES, _MOST_COMPRESSION = 2**24, 100
# dlib's way of reading an image, which an imported model keeps and an exported one must have.
DLIB_ARITHMETIC = {
    "grey_formula": 1,
    "box_inset": 1,
    "clamps": 0,
    "equalises": 0,
    "rotates_leaves": 0,
    "default_starts": 1,
}
# The sizes of dlib's published face models.
_FACE_POINT_COUNTS = (5, 68)


def read_shape_predictor(path: Path, compressed: bool) -> _engine.Container:
    if path.stat().st_size > MAX_BYTES:
        raise ModelError(f"over the limit of {MAX_BYTES:,} bytes")
    data = _decompress(path) if compressed else path.read_bytes()
    arrays = _engine.read_dlib(np.frombuffer(data, np.uint8))
    del data
    is_face = len(arrays["mean_shape"]) // 2 in _FACE_POINT_COUNTS
    card = {"imported_from": "dlib", "source": path.name, "box_style": "dlib" if is_face else None}
    unused = {
        name: np.empty(0, dtype) for name, dtype in (ARRAY_TYPES | {"other_starts": np.float32}).items()
    }
    return pack(KIND, card, {**unused, **arrays, **DLIB_ARITHMETIC})


def _decompress(path: Path) -> bytearray:
    limit = min(MAX_BYTES, _FREE_UNPACKED_BYTES + _MOST_COMPRESSION * path.stat().st_size)
    data = bytearray()
    try:
        with bz2.open(path) as file:
            while chunk := file.read(1 << 20):
                data += chunk
                if not data.startswith(b"\x01\x01"):
                    raise ModelError("the archive does not hold a dlib shape predictor")
                if len(data) > limit:
                    raise ModelError(f"unpacks to over {limit:,} bytes, the limit for an archive of its size")
    except EOFError:
        raise ModelError("truncated: the bz2 stream ends early") from None
    except OSError as error:
        raise ModelError(f"damaged bz2 stream: {error}") from None
    return data


def write_shape_predictor(arrays: Arrays) -> memoryview:
    if any(arrays[name][0] != value for name, value in DLIB_ARITHMETIC.items()):
        raise ValueError(
            'this model reads images in a way that dlib cannot; train it with export="dlib" or -o X.dat'
        )
    stored = read_levels(arrays)
    check_decodable(stored)
    levels = [Level(*level[:3], leaves=decode(level)) for level in stored]
    return _engine.ShapeModel(with_levels({}, arrays, levels)).to_dlib().data
