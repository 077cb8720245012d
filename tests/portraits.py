"""Photos with one face, made from the portrait that Matplotlib ships."""

from pathlib import Path

import matplotlib
from PIL import Image

PORTRAIT = Path(matplotlib.get_data_path(), "sample_data", "grace_hopper.jpg")
# For each EXIF orientation, how a camera stores an upright picture.
_STORED_AS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def portrait(width=256):
    """The face is about a third as wide as the picture."""
    with Image.open(PORTRAIT) as picture:
        return picture.resize(
            (width, round(width * picture.height / picture.width)), Image.Resampling.LANCZOS
        )


def save_turned(picture, path, orientation, **options):
    """Save so that a viewer shows ``picture``."""
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = picture.transpose(_STORED_AS[orientation]) if orientation != 1 else picture
    stored.save(path, exif=exif, **options)
    return path


def save_album(folder, count):
    """Save 0.jpg, 1.jpg and so on, each with its face in another place."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    small, paths = portrait(160), [Path(folder, f"{index}.jpg") for index in range(count)]
    for index, path in enumerate(paths):
        photo = Image.new("RGB", (200, 200))
        photo.paste(small, (index % 40, index // 40))
        photo.save(path, quality=90)
    return paths
