"""What a PNG file says about its pixels, where Pillow would skip it or decode the whole image to find it."""

import struct
from collections.abc import Iterator
from typing import IO

from PIL import Image, PngImagePlugin

_SIGNATURE_BYTES, _CHECKSUM_BYTES = 8, 4
_CHUNK_HEADER = struct.Struct(">I4s")
# ImageMagick stores EXIF data as text under this keyword.
_EXIF_KEYWORD = b"Raw profile type exif\0"


def read_exif(picture: Image.Image) -> Image.Exif:
    """Return the EXIF data, which may come before or after the pixels."""
    info = picture.info
    if file := getattr(picture, "fp", None):
        stream = PngImagePlugin.PngStream(file)
        for kind, length in _chunks(file):
            start = file.tell()
            if kind == b"eXIf" or (kind in (b"tEXt", b"zTXt", b"iTXt") and _is_next(file, _EXIF_KEYWORD)):
                file.seek(start)
                stream.call(kind, start, length)
        info = stream.im_info | info
    # XMP data is left out, because browsers ignore the orientation in it.
    holder = Image.Image()
    holder.info = {key: info[key] for key in ("exif", "Raw profile type exif") if key in info}
    return holder.getexif()


def significant_bits(file: IO[bytes]) -> int | None:
    """Return the depth of the first channel's source, if the file states it."""
    return next((file.read(1)[0] for kind, length in _chunks(file) if kind == b"sBIT" and length), None)


def _is_next(file: IO[bytes], expected: bytes) -> bool:
    return file.read(len(expected)) == expected


def _chunks(file: IO[bytes]) -> Iterator[tuple[bytes, int]]:
    """Yield each chunk's type and length, with the file at the start of its data."""
    position = file.seek(_SIGNATURE_BYTES)
    while len(header := file.read(_CHUNK_HEADER.size)) == _CHUNK_HEADER.size:
        length, kind = _CHUNK_HEADER.unpack(header)
        if kind == b"IEND" or not kind.isalpha():
            return
        yield kind, length
        position = file.seek(position + _CHUNK_HEADER.size + length + _CHECKSUM_BYTES)
