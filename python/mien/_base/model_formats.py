"""Telling a model file's format from its first bytes, and reading the files of OpenCV and dlib."""

import os
from collections.abc import Callable, Collection
from typing import BinaryIO, NamedTuple
lazy import bz2

from mien.errors import ModelError

MIEN_SIGNATURE = b"\x89MIEN"
_START_BYTES = 64
_CHUNK_BYTES = 2**20
# Models compress little, whereas two kilobytes of bzip2 can hold gigabytes of zeros.
_FREE_UNPACKED_BYTES, _MOST_COMPRESSION = 2**24, 100


class PeerFormat(NamedTuple):
    """The format in which another library saves its models."""

    name: str
    max_bytes: int


OPENCV = PeerFormat("an OpenCV cascade", 2**27)
DLIB = PeerFormat("a dlib shape predictor", 2**31)


def recognise(start: bytes) -> PeerFormat:
    """Return the format of a file that starts with these bytes and is not a .mien file."""
    if start.startswith(b"\x01\x01"):
        return DLIB
    if b"<" in start:
        return OPENCV
    if not start:
        raise ModelError("the file is empty")
    raise ModelError("not a .mien model, an OpenCV cascade (.xml) or a dlib shape predictor (.dat, .dat.bz2)")


def read_peer_file(
    file: BinaryIO, accepted: Collection[PeerFormat], expected: str
) -> tuple[PeerFormat, bytes | bytearray]:
    """Return the file's format and its unpacked contents. ``expected`` says, for errors, what the caller wants."""

    def format_of(start: bytes) -> PeerFormat:
        found = recognise(start)
        if found not in accepted:
            raise ModelError(f"it holds {found.name}, expected {expected}")
        return found

    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    start = file.read(_START_BYTES)
    file.seek(0)
    if start.startswith(b"BZh"):
        return _unpack(file, size, format_of)
    found = format_of(start)
    if size > found.max_bytes:
        raise ModelError(f"over the limit of {found.max_bytes:,} bytes")
    return found, file.read()


def _unpack(
    file: BinaryIO, size: int, format_of: Callable[[bytes], PeerFormat]
) -> tuple[PeerFormat, bytearray]:
    try:
        with bz2.open(file) as stream:
            data = bytearray(stream.read(_START_BYTES))
            try:
                found = format_of(bytes(data))
            except ModelError as error:
                raise ModelError(f"the archive does not hold a dlib shape predictor: {error}") from None
            limit = min(found.max_bytes, _FREE_UNPACKED_BYTES + _MOST_COMPRESSION * size)
            while chunk := stream.read(_CHUNK_BYTES):
                data += chunk
                if len(data) > limit:
                    raise ModelError(f"unpacks to over {limit:,} bytes, the limit for an archive of its size")
    except EOFError:
        raise ModelError("truncated: the bz2 stream ends early") from None
    except OSError as error:
        raise ModelError(f"damaged bz2 stream: {error}") from None
    return found, data
