"""COCO's list of results, which refers to the images and categories of a ground truth by their ids."""

import itertools
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from mien._base.files import PathLike, write_pieces
from mien.errors import DatasetError
from mien.formats.dataset import LabelledImage
from mien.formats.labels.categories import Categories
from mien.formats.labels.coco import check_is_coco, keypoint_values, object_box
from mien.formats.labels.export import decimals, exported_objects, image_path
from mien.formats.labels.json_document import Entry, entries, id_of, list_text, parse_json
from mien.formats.labels.problems import LabelError, Problems


class CocoResults:
    """Writes detections as the list that pycocotools' ``loadRes`` takes.

    Parameters
    ----------
    truth : path
        The COCO file against which the detections are to be scored. Its images need not be where it says.
    category : str, optional
        The name of the detections' category, if the ground truth has several.

    Raises
    ------
    DatasetError
        If ``truth`` is not COCO, or the category is not clear.

    Examples
    --------
    >>> truth = mien.read_dataset(["photo.jpg"], boxes=[[175, 115, 175, 215]])
    >>> _ = mien.write_dataset(truth, "truth.json")
    >>> CocoResults("truth.json").write(truth, "results.json")
    []
    >>> from pathlib import Path
    >>> print(Path("results.json").read_text())
    [{"image_id":1,"category_id":1,"bbox":[175.0,115.0,175.0,215.0],"score":1.0}]
    """

    def __init__(self, truth: PathLike, category: str | None = None) -> None:
        self._truth = Path(truth)
        self._ids_by_file_name: dict[str, list[tuple[PurePosixPath, Any]]] = {}
        self._owners: dict[str, Path] = {}
        self._truth.stat()  # A source that is not there raises FileNotFoundError.
        problems = Problems()
        with problems.at(str(truth)):
            check_is_coco(document := parse_json(self._truth))
            for _, entry in entries(document, "images", self._truth, problems):
                name = _portable(str(entry.get("file_name")))
                self._ids_by_file_name.setdefault(name.name, []).append((name, entry.get("id")))
            self._category_id = self._choose_category(document, category, problems)
        problems.raise_if_any()

    def _choose_category(self, document: Entry, wanted: str | None, problems: Problems) -> Any:
        used = {
            id_of(entry, "category_id")
            for _, entry in entries(document, "annotations", self._truth, problems)
        }
        listed = [entry for _, entry in entries(document, "categories", self._truth, problems)]
        # Exports often list a parent category that no object has.
        if wanted is None:
            listed = [entry for entry in listed if id_of(entry, "id") in used] or listed
        categories = Categories(wanted)
        ids = [
            entry.get("id") for entry in listed if categories.accepts(str(entry.get("name", entry.get("id"))))
        ]
        categories.check()
        ids = [each for each in ids if str(each) in used] or ids
        if len(ids) != 1:
            raise LabelError(f"results need the id of one category, but {len(ids)} would do")
        return ids[0]

    def image_id(self, image: PathLike) -> Any:
        """Return the id of the image that the ground truth puts at this path, or whose name ends the path.

        Raises
        ------
        DatasetError
            If there is no such image, or if another file was already taken for it.
        """
        path, ending = Path(image).resolve(), _portable(str(Path(image).absolute()))
        named = self._ids_by_file_name.get(ending.name, [])
        found = [key for name, key in named if (self._truth.parent / name).resolve() == path]
        found = found or [key for name, key in named if ending.parts[-len(name.parts) :] == name.parts]
        found = found or [key for _, key in named]
        if len(found) != 1:
            raise DatasetError(f"{image}: {self._truth} has {len(found) or 'no'} images of this name")
        if (owner := self._owners.setdefault(str(found[0]), path)) != path:
            raise DatasetError(
                f"{image}: {self._truth} has one image of this name, which was taken to be {owner}"
            )
        return found[0]

    def write(self, images: Iterable[LabelledImage], path: PathLike) -> list[str]:
        """Write the objects of ``images`` atomically, and return notices for the user. The default score is 1."""
        results = self._results(images)
        first = list(itertools.islice(results, 1))
        write_pieces(path, map(str.encode, list_text("", itertools.chain(first, results))))
        return [] if first else ["nothing was found, and pycocotools cannot load an empty list of results"]

    def _results(self, images: Iterable[LabelledImage]) -> Iterator[Entry]:
        for labelled in images:
            image_id = self.image_id(image_path(labelled))
            for each in exported_objects(labelled, labelled.boxes):
                yield {
                    "image_id": image_id,
                    "category_id": self._category_id,
                    "bbox": decimals(object_box(each, labelled)).tolist(),
                    "score": 1.0 if each.score is None else each.score,
                } | ({"keypoints": keypoint_values(each)} if len(each.points) else {})


def _portable(name: str) -> PurePosixPath:
    return PurePosixPath(unicodedata.normalize("NFC", name).replace("\\", "/"))
