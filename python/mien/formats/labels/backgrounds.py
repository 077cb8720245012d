"""Images without the object: OpenCV's bg.txt, a folder, or images in memory."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from mien._base.files import PathLike
from mien._base.folders import walk_files
from mien.formats.dataset import StoredImage
from mien.formats.labels.checks import checked_header
from mien.formats.labels.image_finder import ImageFinder
from mien.formats.labels.problems import LabelError, Problems
from mien.formats.labels.text import listed_lines, read_text, unquoted
from mien.imaging.images import IMAGE_SUFFIXES, ImageLike, as_pixels, describe_array, is_image


def read_backgrounds(source: PathLike | Iterable[ImageLike]) -> list[StoredImage]:
    """List images that do not show the object, and check each one's header.

    Parameters
    ----------
    source : path or sequence of images
        A folder, which is searched with its subfolders; a text file with a path on each line, relative to the
        file or to the working directory; one image file; or arrays, Pillow images and paths.

    Returns
    -------
    list of Path or array

    Raises
    ------
    DatasetError
        With every problem and its place, or if there is no image.
    FileNotFoundError
        If ``source`` does not exist.

    Examples
    --------
    >>> [path.name for path in read_backgrounds(".")]
    ['photo.jpg']
    """
    problems = Problems()
    name = "backgrounds"
    if isinstance(source, str | os.PathLike):
        Path(source).stat()  # A source that is not there raises FileNotFoundError.
        name = str(source)
    images: list[StoredImage] = []
    with problems.at(name):
        for place, given in _entries(source, problems):
            with problems.at(place):
                images.append(Path(given) if isinstance(given, str | os.PathLike) else as_pixels(given))
                checked_header(images[-1])
        if not images and not problems:
            raise LabelError("has no images")
    problems.raise_if_any()
    return images


def _entries(source: PathLike | Iterable[ImageLike], problems: Problems) -> list[tuple[str, ImageLike]]:
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if path.is_dir():
            return [(str(path), image) for image in walk_files(path, IMAGE_SUFFIXES)]
        return [(str(path), path)] if path.suffix.lower() in IMAGE_SUFFIXES else _read_list(path, problems)
    if isinstance(source, np.ndarray) and source.dtype.kind in "uif" and source.shape[2:] in ((), (3,), (4,)):
        raise LabelError(f"expected a stack of images, got {describe_array(source)}; put one image in a list")
    if is_image(source) and not isinstance(source, np.ndarray):
        return [("background 0", source)]
    if not isinstance(source, Iterable):
        raise LabelError(f"expected a path or a sequence of images, got {type(source).__name__}")
    return [(f"background {index}", image) for index, image in enumerate(source)]


def _read_list(path: Path, problems: Problems) -> list[tuple[str, ImageLike]]:
    finder = ImageFinder(path.parent, Path())
    entries: list[tuple[str, ImageLike]] = []
    for number, line in listed_lines(read_text(path)):
        with problems.at(place := f"{path}:{number}"):
            entries.append((place, finder.find(unquoted(line))))
    return entries
