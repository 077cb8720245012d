"""Where datasets keep their labels and their images, if not side by side."""

import os
from collections.abc import Collection
from pathlib import Path

_IMAGE_FOLDERS = ("jpegimages", "images", "image", "imgs", "img", "photos", "pictures", "frames")
_LABEL_FOLDERS = (
    "annotations",
    "annotation",
    "labels",
    "label",
    "annots",
    "anns",
    "xmls",
    "xml",
    "jsons",
    "json",
)
_VOC_SPELLINGS = {"jpegimages": "JPEGImages", "imagesets": "ImageSets"}


class Layout:
    """Pairs folders such as images/val and labels/val, or JPEGImages and Annotations."""

    def __init__(self, chosen_image_folder: Path | None) -> None:
        self._chosen = chosen_image_folder
        self._image_folders: dict[Path, list[Path]] = {}
        self._label_folders: dict[Path, list[Path]] = {}

    def image_folders(self, file: Path, root: Path) -> list[Path]:
        """Return the folders that may hold the image of a label file below ``root``, the likeliest first."""
        folder = file.parent
        if self._chosen is not None:
            inner = folder.relative_to(root) if folder.is_relative_to(root) else ""
            return [self._chosen / inner, self._chosen]
        if folder not in self._image_folders:
            paired = _paired(folder, _LABEL_FOLDERS, _IMAGE_FOLDERS) or siblings(folder, _IMAGE_FOLDERS)
            self._image_folders[folder] = [folder, *paired, parent_of(folder)]
        return self._image_folders[folder]

    def label_file(self, image: Path, suffix: str) -> Path | None:
        """Return the file with the image's stem and this suffix, beside it or in the folder paired with its own."""
        if (own := image.parent) not in self._label_folders:
            self._label_folders[own] = [own, *_paired(own, _IMAGE_FOLDERS, _LABEL_FOLDERS)]
        names = image.stem + suffix, image.stem + suffix.upper()
        return next(
            filter(Path.is_file, (each / name for each in self._label_folders[own] for name in names)), None
        )


def nearby_label_folders(folder: Path) -> list[Path]:
    """Return the folders outside a folder of images in which its dataset would keep label files."""
    above = [parent_of(folder)] if _absolute(folder).name.lower() in _IMAGE_FOLDERS else []
    paired = _paired(folder, _IMAGE_FOLDERS, _LABEL_FOLDERS)
    return [*paired, *siblings(folder, _LABEL_FOLDERS), *siblings(parent_of(folder), _LABEL_FOLDERS), *above]


def is_half_of_dataset(folder: Path) -> bool:
    """Say whether a folder is named as one that holds only the images or only the labels of a dataset."""
    return _absolute(folder).name.lower() in (*_IMAGE_FOLDERS, *_LABEL_FOLDERS)


def parent_of(folder: Path) -> Path:
    """As ``Path.parent``, but the parent of "." is ".."."""
    return Path(os.path.normpath(folder / os.pardir))


def siblings(folder: Path, names: Collection[str]) -> list[Path]:
    """Return the folders beside ``folder`` that have one of the lower-case ``names``, in any usual case."""
    spellings = (
        each for name in names for each in (name, _VOC_SPELLINGS.get(name, name.title()), name.upper())
    )
    return list(filter(Path.is_dir, (parent_of(folder) / each for each in spellings)))


def _paired(folder: Path, own_names: Collection[str], other_names: Collection[str]) -> list[Path]:
    """Return the folders whose paths are that of ``folder``, with the last of ``own_names`` swapped for another."""
    inner = Path()
    for name in reversed(_absolute(folder).parts):
        if name.lower() in own_names:
            return [each / inner for each in siblings(folder, other_names) if (each / inner).is_dir()]
        folder, inner = parent_of(folder), name / inner
    return []


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 - resolving would leave a linked folder
