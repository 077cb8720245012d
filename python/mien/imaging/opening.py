"""Opening an image file with Pillow, so that every error names the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path

lazy from PIL import Image, JpegImagePlugin, UnidentifiedImageError

from mien._base.extras import import_extra
from mien._base.files import PathLike
from mien.errors import ImageError
from mien.imaging.arrays import check_size

_JPEG_SIGNATURE = b"\xff\xd8\xff"
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")


@contextmanager
def opened(path: PathLike) -> Iterator[Image.Image]:
    """Yield the image with its header read. What goes wrong in decoding it becomes an `ImageError`."""
    try:
        # Given a name, Pillow maps a grey TIFF into memory, and scrambles it if it is stored sideways.
        with Path(path).open("rb") as file, _open(file) as picture:
            check_size(*picture.size)
            yield picture
    except FileNotFoundError, PermissionError, IsADirectoryError:
        raise
    except UnidentifiedImageError:
        raise ImageError(f"{path}: not an image in a known format") from None
    except Image.DecompressionBombError:
        limit = f"{Image.MAX_IMAGE_PIXELS:,} pixels"
        raise ImageError(
            f"{path}: the image is over the limit of {limit} (PIL.Image.MAX_IMAGE_PIXELS)"
        ) from None
    except Exception as error:  # Decoders raise errors of many kinds for a damaged file.
        raise ImageError(f"{path}: {str(error).strip() or type(error).__name__}") from error


def _open(file: BufferedReader) -> Image.Image:
    start = file.peek(32)[:32]
    if start.startswith(_JPEG_SIGNATURE):  # Image.open would first import four other formats.
        return JpegImagePlugin.JpegImageFile(file)
    is_heif = start[4:8] == b"ftyp" and start[8:12] in _HEIF_BRANDS and b"avif" not in start
    if is_heif and "HEIF" not in Image.OPEN:
        import_extra("pillow_heif", "heif", "reading HEIC").register_heif_opener()
    return Image.open(file)
