"""Reading and writing labelled datasets. A format is one module here, named in `FORMATS` or in `recognise`."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from mien._base.files import PathLike, write_pieces
from mien.errors import DatasetError
from mien.formats.dataset import Dataset, LabelledImage
from mien.formats.labels import arrays, coco, csv_table, imglab, pts, recognise, tps, vec
from mien.formats.labels.backgrounds import read_backgrounds
from mien.formats.labels.coco_results import CocoResults
from mien.formats.labels.draft import Draft, Options
from mien.formats.labels.export import Destination, Export, Feature
from mien.imaging.images import ImageLike

__all__ = [
    "WRITABLE_SUFFIXES",
    "CocoResults",
    "check_image_name",
    "check_writable",
    "read_backgrounds",
    "read_dataset",
    "write_dataset",
    "write_labels",
]


@dataclass(frozen=True)
class Format:
    read: Callable[[Path, Draft], None]
    write: Callable[[Export], Iterator[str]] | None = None
    cannot_hold: tuple[Feature, ...] = ()
    forbidden_characters: re.Pattern[str] | None = None


# These are control characters, and the surrogates that stand for bytes of a file name that are not UTF-8.
_NOT_TEXT = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# A .tps file has no encoding, so it takes any bytes but these.
_NOT_IN_LINE = re.compile("[\0\r\n\ud800-\udc7f\udd00-\udfff]")
_NOT_IN_TPS = (Feature.BOXES, Feature.IGNORED, Feature.SCORES, Feature.WEIGHTS)

FORMATS = {
    ".json": Format(recognise.read_json, coco.write),
    ".xml": Format(recognise.read_xml, imglab.write, (Feature.WEIGHTS, Feature.SPECIMENS), _NOT_TEXT),
    ".tps": Format(tps.read, tps.write, _NOT_IN_TPS, _NOT_IN_LINE),
    ".csv": Format(csv_table.read, csv_table.write, (Feature.SPECIMENS,), _NOT_TEXT),
    ".tsv": Format(csv_table.read),
    ".pts": Format(pts.read),
    ".vec": Format(vec.read),
    **dict.fromkeys(recognise.LIST_SUFFIXES, Format(recognise.read_list)),
}
WRITABLE_SUFFIXES = tuple(suffix for suffix, known in FORMATS.items() if known.write)


def read_dataset(
    source: PathLike | Dataset | Iterable[ImageLike],
    *,
    boxes: ArrayLike | Sequence[ArrayLike] | None = None,
    points: ArrayLike | Sequence[ArrayLike] | None = None,
    weights: ArrayLike | Sequence[ArrayLike] | None = None,
    point_names: Sequence[str] | None = None,
    image_folder: PathLike | None = None,
    category: str | None = None,
    pts_base: int = 1,
    window: tuple[int, int] | None = None,
) -> Dataset:
    """Read labelled images, and check every image path and label.

    Parameters
    ----------
    source : path, Dataset or sequence of images
        A file: COCO or LabelMe .json, imglab or PASCAL VOC .xml, .tps, .csv, .pts, OpenCV's .vec or info.dat, a
        WIDER FACE or FDDB list, or the list of one part of a VOC or YOLO set. Or a folder: of .pts, PASCAL VOC,
        LabelMe or YOLO files, or of plain crops. A folder with training and test parts is refused.
        A `Dataset` is returned as it is. Images are arrays, Pillow images or paths.
    boxes, points, weights : sequences with an entry for each image, optional
        The labels of a sequence of images. An entry has shape (4,), (P, 2) or (P,) for one object, and
        (N, 4), (N, P, 2) or (N, P) for several. A point that is NaN or has weight 0 is missing.
    point_names : sequence of str, optional
        Names for the points, in their order, in place of the source's.
    image_folder : path, optional
        Where a label file's image paths start. By default, in the file's own folder.
    category : str, optional
        The kind of object to keep, if the labels have several. "*" takes them all as one.
    pts_base : {1, 0}
        The coordinate of the first pixel in .pts files.
    window : (width, height), optional
        The size of the samples in a .vec file, which does not store it. Square samples need none.

    Returns
    -------
    Dataset

    Raises
    ------
    DatasetError
        With every problem and its place, or if no object has a box or a point.
    FileNotFoundError
        If ``source`` does not exist.

    Warns
    -----
    UserWarning
        For what is left out, such as an empty box or a column of text, and for labels on rotated images.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("labels.csv").write_text("image,left,top,width,height\\nphoto.jpg,170,110,180,220")
    >>> mien.read_dataset("labels.csv")[0].boxes.tolist()
    [[170.0, 110.0, 180.0, 220.0]]
    >>> mien.read_dataset(np.zeros((3, 40, 40), np.uint8), points=np.ones((3, 5, 2)))
    <Dataset: 3 images, 3 objects, 5 points>
    """
    if pts_base not in (0, 1):
        raise ValueError(f"pts_base must be 0 or 1, got {pts_base!r}")
    options = Options(None if image_folder is None else Path(image_folder), category, pts_base, window)
    given = {"boxes": boxes, "points": points, "weights": weights}
    labels = {kind: values for kind, values in given.items() if values is not None}
    if labels and isinstance(source, str | os.PathLike | Dataset):
        raise DatasetError(
            f"{next(iter(labels))}= goes with a sequence of images, but the source is {source}"
        )
    if isinstance(source, Dataset):
        dataset = source
    elif isinstance(source, str | os.PathLike):
        dataset = _read_path(Path(source), options)
    else:
        dataset = _read_arrays(source, labels, options)
    return dataset if point_names is None else replace(dataset, point_names=tuple(map(str, point_names)))


def write_dataset(dataset: Dataset, path: PathLike) -> list[str]:
    """Write labels atomically, with image paths that start from the output's folder.

    Parameters
    ----------
    dataset : Dataset
        Its images must be files.
    path : path
        The suffix chooses the format: .json (COCO), .xml (imglab), .tps or .csv.

    Returns
    -------
    list of str
        A notice for each thing that the format could not hold as it was. Show them to the user.

    Examples
    --------
    >>> data = mien.read_dataset(["photo.jpg"], boxes=[[170, 110, 180, 220]], points=[[[265, 230]]])
    >>> mien.write_dataset(data, "labels.json")
    []
    >>> mien.write_dataset(data, "labels.tps")
    ['.tps cannot hold boxes: they are left out']
    """
    return write_labels(dataset.images, dataset.point_names, path)


def write_labels(images: Iterable[LabelledImage], point_names: Sequence[str], path: PathLike) -> list[str]:
    """Write labels as `write_dataset` does, but without holding them all in memory.

    Parameters
    ----------
    images : iterable of LabelledImage
        It is gone over several times, so it cannot be a generator.
    point_names : sequence of str
    path : path

    Returns
    -------
    list of str
        The notices of `write_dataset`.

    Examples
    --------
    >>> data = mien.read_dataset(["photo.jpg"], points=[[[265, 230]]])
    >>> write_labels(data.images, ["nose"], "labels.csv")
    []
    >>> mien.read_dataset("labels.csv").point_names
    ('nose',)
    """
    destination = _destination(path)
    suffix = Path(path).suffix.lower()
    target = FORMATS[suffix]
    assert target.write is not None
    export = Export(images, point_names, destination)
    write_pieces(path, (text.encode("utf-8", "surrogateescape") for text in target.write(export)))
    lost = [feature for feature in target.cannot_hold if feature in export.features]
    return [f"{suffix} cannot hold {feature.value}: they are left out" for feature in lost] + export.notices


def check_writable(path: PathLike) -> None:
    """Raise `DatasetError` unless `write_dataset` can write a file of this name.

    Examples
    --------
    >>> check_writable("labels.doc")
    Traceback (most recent call last):
    mien.errors.DatasetError: labels.doc: labels can be written to a file ending in .json, .xml, .tps, .csv
    """
    if Path(path).suffix.lower() not in WRITABLE_SUFFIXES:
        raise DatasetError(
            f"{path}: labels can be written to a file ending in {', '.join(WRITABLE_SUFFIXES)}"
        )
    if Path(path).is_dir():
        raise DatasetError(f"{path}: is a folder, expected a file name")


def check_image_name(image: PathLike, output: PathLike) -> None:
    """Raise `DatasetError` unless the label file ``output`` can hold the path of ``image``.

    Neither file has to exist, so a long job can leave out such an image before it starts.

    Examples
    --------
    >>> check_image_name("two\\nlines.jpg", "labels.json")
    >>> check_image_name("two\\nlines.jpg", "labels.tps")
    Traceback (most recent call last):
    mien.errors.DatasetError: 'two\\nlines.jpg' has the character '\\n', which .tps cannot hold
    """
    _destination(output).image_name(Path(image))


def _destination(path: PathLike) -> Destination:
    check_writable(path)
    return Destination(Path(path), FORMATS[Path(path).suffix.lower()].forbidden_characters)


def _read_path(path: Path, options: Options) -> Dataset:
    path.stat()  # A source that is not there raises FileNotFoundError.
    suffix = path.suffix.lower()
    if not path.is_dir() and suffix not in FORMATS:
        raise DatasetError(f"{path}: expected a folder or a file ending in {', '.join(FORMATS)}")
    draft = Draft(str(path), path.parent, options)
    with draft.problems.at(str(path)) if path.is_dir() else draft.reading(path):
        if path.is_dir():
            recognise.read_folder(path, FORMATS, draft)
        else:
            FORMATS[suffix].read(path, draft)
    return draft.finish()


def _read_arrays(images: Iterable[ImageLike], labels: dict[str, Any], options: Options) -> Dataset:
    draft = Draft("read_dataset", Path(), options)
    with draft.problems.at("read_dataset"):
        arrays.read(images, labels, draft)
    return draft.finish()
