"""EXIF orientation: how a stored image must be turned and mirrored to be upright."""

import struct

lazy from PIL import ExifTags, Image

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
    # Without this test, Pillow decodes a whole PNG to look for EXIF data behind its pixels.
    if picture.format == "PNG" and "exif" not in picture.info:
        return UPRIGHT
    try:
        orientation = picture.getexif().get(ExifTags.Base.Orientation, UPRIGHT)
    except SyntaxError, ValueError, struct.error:  # Viewers show a photo whose EXIF data is damaged.
        return UPRIGHT
    return int(orientation) if orientation in _TRANSPOSES else UPRIGHT


def upright_size(picture: Image.Image) -> tuple[int, int]:
    return picture.size[::-1] if _turn_to_make(picture) in SIDEWAYS else picture.size


def upright(picture: Image.Image) -> Image.Image:
    turn = _turn_to_make(picture)
    return picture if turn == UPRIGHT else picture.transpose(Image.Transpose[_TRANSPOSES[turn]])


def _turn_to_make(picture: Image.Image) -> int:
    # Pillow's TIFF reader turns the image itself, and reports the upright size.
    return UPRIGHT if picture.format == "TIFF" else orientation_of(picture)
