"""EXIF orientation: how a stored image must be turned and mirrored to be upright."""

import struct

lazy from PIL import ExifTags, Image

from mien.imaging.arrays import Pixels
lazy from mien.imaging import png

UPRIGHT = 1
SIDEWAYS = (5, 6, 7, 8)
# These orientations show the stored image's last column or row at the left, and at the top.
REVERSED_ACROSS, REVERSED_DOWN = (2, 3, 6, 7), (3, 4, 7, 8)
# For each orientation, the member of Image.Transpose that makes the image upright.
_TRANSPOSES = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_270",
    7: "TRANSVERSE",
    8: "ROTATE_90",
}


def orientation_of(picture: Image.Image) -> int:
    try:
        exif = png.read_exif(picture) if picture.format == "PNG" else picture.getexif()
        orientation = exif.get(ExifTags.Base.Orientation, UPRIGHT)
    except SyntaxError, ValueError, OSError, struct.error:  # Viewers show a photo whose EXIF data is damaged.
        return UPRIGHT
    return int(orientation) if orientation in _TRANSPOSES else UPRIGHT


def upright_size(picture: Image.Image, orientation: int) -> tuple[int, int]:
    is_sideways = orientation in SIDEWAYS and not _turns_itself(picture)
    return picture.size[::-1] if is_sideways else picture.size


def turned(picture: Image.Image, turn: int) -> Image.Image:
    return picture if turn == UPRIGHT else picture.transpose(Image.Transpose[_TRANSPOSES[turn]])


def upright_view(stored: Pixels, orientation: int) -> Pixels:
    pixels = stored.swapaxes(0, 1) if orientation in SIDEWAYS else stored
    return pixels[
        :: -1 if orientation in REVERSED_DOWN else 1, :: -1 if orientation in REVERSED_ACROSS else 1
    ]


def turn_to_make(picture: Image.Image) -> int:
    return UPRIGHT if _turns_itself(picture) else orientation_of(picture)


def _turns_itself(picture: Image.Image) -> bool:
    """Pillow's TIFF reader turns the image, and reports the upright size."""
    return picture.format == "TIFF"
