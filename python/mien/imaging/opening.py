"""Opening an image file with Pillow, wherever its bytes are, so that every error names the file."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

lazy from PIL import Image, UnidentifiedImageError

from mien._base.extras import import_extra
from mien._base.files import PathLike
from mien.errors import ImageError
from mien.imaging.arrays import MAX_PIXELS, check_size
lazy from mien.imaging.jpeg import Jpeg

type Encoded = PathLike | bytes | bytearray | memoryview | IO[bytes]

# Pillow also reads .fit and .pcd, which far more often hold fitness records and point clouds.
IMAGE_SUFFIXES = frozenset(
    {
        ".jpg",
        ".jpeg",
        ".jpe",
        ".jfif",
        ".jfi",
        ".jif",
        ".pjpeg",
        ".pjp",
        ".mpo",
        ".png",
        ".apng",
        ".gif",
        ".webp",
    }
    | {".avif", ".avifs", ".heic", ".heif", ".hif", ".jp2", ".j2k", ".j2c", ".jpc", ".jpf", ".jpx"}
    | {".tif", ".tiff", ".bmp", ".dib", ".pbm", ".pgm", ".ppm", ".pnm", ".pfm", ".qoi", ".psd", ".fits"}
    | {".tga", ".icb", ".vda", ".vst", ".pcx", ".dcx", ".sgi", ".rgb", ".rgba", ".bw", ".ras", ".xbm", ".xpm"}
    | {".ico", ".cur", ".icns", ".dds", ".blp", ".ftc", ".ftu", ".fli", ".flc", ".gbr", ".im", ".msp", ".pxr"}
)
_JPEG_SIGNATURE = b"\xff\xd8\xff"
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")


@contextmanager
def opened(source: Encoded) -> Iterator[Image.Image]:
    """Yield the image with its header read. What goes wrong in decoding it becomes an `ImageError`."""
    try:
        with _seekable(source) as file, _open(file) as picture:
            check_size(*picture.size)
            yield picture
    except FileNotFoundError, PermissionError, IsADirectoryError:
        raise
    except UnidentifiedImageError:
        raise ImageError(f"{name_of(source)}: not an image in a known format") from None
    except Image.DecompressionBombError, Image.DecompressionBombWarning:
        allowed = Image.MAX_IMAGE_PIXELS or MAX_PIXELS
        setting = ", which PIL.Image.MAX_IMAGE_PIXELS sets" if allowed < MAX_PIXELS else ""
        limit = f"{min(allowed, MAX_PIXELS):,} pixels{setting}"
        raise ImageError(f"{name_of(source)}: the image is over the limit of {limit}") from None
    except Exception as error:  # Decoders raise errors of many kinds for a damaged file.
        raise ImageError(f"{name_of(source)}: {str(error).strip() or type(error).__name__}") from error


@contextmanager
def _seekable(source: Encoded) -> Iterator[IO[bytes]]:
    if isinstance(source, str | os.PathLike):
        # Given a name, Pillow maps a grey TIFF into memory, and scrambles it if it is stored sideways.
        with Path(source).open("rb") as file:
            yield file if file.seekable() else io.BytesIO(file.read())
    else:
        yield io.BytesIO(
            source if isinstance(source, bytes | bytearray | memoryview) else read_contents(source)
        )


def read_contents(file: Any) -> bytes:
    """Read a file from its start and leave it where it was, so that it can be given again."""
    if isinstance(file, io.TextIOBase):
        raise ImageError('is open as text; open it with mode "rb"')
    if not (hasattr(file, "seekable") and file.seekable()):
        return bytes(file.read())
    position = file.tell()
    file.seek(0)
    contents = bytes(file.read())
    file.seek(position)
    return contents


def _open(file: IO[bytes]) -> Image.Image:
    if not (start := file.read(32)):
        raise ImageError("not an image: it is empty")
    file.seek(0)
    if start.startswith(_JPEG_SIGNATURE):
        return Jpeg(file)
    is_heif = start[4:8] == b"ftyp" and start[8:12] in _HEIF_BRANDS and b"avif" not in start
    if is_heif and "HEIF" not in Image.OPEN:
        import_extra("pillow_heif", "heif", "reading HEIC").register_heif_opener()
    return Image.open(file)


def name_of(source: Encoded) -> str:
    if isinstance(source, bytes | bytearray | memoryview):
        return f"the {len(source):,} bytes given"
    name = source if isinstance(source, os.PathLike) else getattr(source, "name", source)
    return os.fsdecode(name) if isinstance(name, str | os.PathLike) else "the file object"
