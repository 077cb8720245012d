"""Telling a model file's format from its first bytes, and reading the files of OpenCV and dlib."""

import json
import os
import re
from collections.abc import Buffer, Collection
from typing import BinaryIO, NamedTuple
lazy import bz2
lazy import gzip
lazy import zlib

from mien._base.not_models import MODELS, identify
from mien.errors import ModelError

MIEN_SIGNATURE = b"\x89MIEN"
# Enough to see past the licence with which many cascades start.
_START_BYTES = 2**16
_CHUNK_BYTES = 2**20
# YAML or JSON without such a key near its start is not parsed at all, because a large file of labels would take long.
_CASCADE_KEY = r'\b(featureType|stageType|stages)"?\s*:'
# Models compress little, whereas two kilobytes of bzip2 can hold gigabytes of zeros.
_FREE_UNPACKED_BYTES, _MOST_COMPRESSION = 2**24, 100


class PeerFormat(NamedTuple):
    """The format in which another library saves its models."""

    name: str
    max_bytes: int


OPENCV = PeerFormat("an OpenCV cascade", 2**27)
DLIB = PeerFormat("a dlib shape predictor", 2**31)


def as_text(data: Buffer) -> str:
    """Decode a text file. Only its ASCII has any meaning in a model, so other characters may be replaced."""
    return str(data, json.detect_encoding(bytes(memoryview(data)[:4])), "replace")


def recognise(start: bytes) -> PeerFormat:
    """Return the format of a file that starts with these bytes, or say what else it is."""
    if not start:
        raise ModelError("the file is empty")
    text = as_text(start).lstrip()
    is_xml, is_yaml_or_json = text.startswith("<"), text.startswith(("%YAML", "{"))
    if (is_xml and "<opencv_storage" in text) or (is_yaml_or_json and re.search(_CASCADE_KEY, text)):
        return OPENCV
    if description := identify(start):
        raise ModelError(f"it is {description}")
    if start.startswith(b"\x01\x01"):
        return DLIB
    if is_xml:
        return OPENCV  # Its root may yet follow a long comment.
    raise ModelError(f"not {MODELS}")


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
    if not start.startswith((b"BZh", b"\x1f\x8b")):
        found = format_of(start)
        if size > found.max_bytes:
            raise ModelError(f"over the limit of {found.max_bytes:,} bytes")
        return found, file.read()
    name = "bz2" if start.startswith(b"BZh") else "gzip"
    try:
        with bz2.open(file) if name == "bz2" else gzip.open(file) as stream:
            data = bytearray(stream.read(_START_BYTES))
            try:
                found = format_of(bytes(data))
            except ModelError as error:
                wanted = " or ".join(each.name for each in accepted)
                raise ModelError(f"the {name} archive does not hold {wanted}: {error}") from None
            limit = min(found.max_bytes, _FREE_UNPACKED_BYTES + _MOST_COMPRESSION * size)
            while chunk := stream.read(_CHUNK_BYTES):
                data += chunk
                if len(data) > limit:
                    raise ModelError(f"unpacks to over {limit:,} bytes, the limit for an archive of its size")
    except EOFError:
        raise ModelError(f"truncated: the {name} stream ends early") from None
    except (OSError, zlib.error) as error:
        raise ModelError(f"damaged {name} stream: {error}") from None
    return found, data
