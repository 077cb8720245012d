"""PASCAL VOC XML: a file for each image, with 1-based boxes that include both corners."""

import os
from pathlib import Path

from mien.formats.labels.draft import Draft
from mien.formats.labels.image_draft import ImageDraft
from mien.formats.labels.image_finder import ImageFinder, ImagesByStem
from mien.formats.labels.problems import LabelError
from mien.formats.labels.text import Numbers, parse_flag
from mien.formats.labels.xml_tree import Element, parse_xml

ROOT_TAG = "annotation"
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_IMAGE_FOLDERS = (".", "../JPEGImages", "../images", "..")
_NUMBERS = Numbers()


def read_files(files: list[Path], root: Path, draft: Draft) -> None:
    by_stem = ImagesByStem()
    for file in files:
        with draft.problems.at(str(file)):
            annotation = parse_xml(file)
            if annotation.tag != ROOT_TAG:
                raise LabelError(
                    f"expected PASCAL VOC's <{ROOT_TAG}>, got <{annotation.tag:.60}>; "
                    "for other formats, name the label file itself"
                )
            folders = _image_folders(file, root, draft.options.image_folder)
            image = draft.add_image(_find_image(annotation, file.stem, folders, by_stem), str(file))
            for element in annotation.all("object"):
                with draft.problems.at(place := f"{file}:{element.line}"):
                    if draft.accepts(element.text_of("name")):
                        _read_object(element, image, place)
            for size in annotation.all("size"):
                image.check_declared_size(*(_NUMBERS.parse(size.text_of(key)) for key in ("width", "height")))


def _image_folders(file: Path, root: Path, chosen: Path | None) -> list[Path]:
    if chosen is not None:
        return [chosen / file.parent.relative_to(root), chosen]
    return [Path(os.path.normpath(file.parent / name)) for name in _IMAGE_FOLDERS]


def _find_image(annotation: Element, stem: str, folders: list[Path], by_stem: ImagesByStem) -> Path:
    # The stem comes first, because <filename> goes stale when the two files are renamed together.
    for folder in folders:
        if len(found := by_stem.candidates(folder, stem)) == 1:
            return found[0]
    if name := annotation.text_of("filename"):
        return ImageFinder(*folders).find(name)
    return by_stem.only(folders[0], stem)


def _read_object(element: Element, image: ImageDraft, place: str) -> None:
    if len(boxes := element.all("bndbox")) != 1:
        raise LabelError(f"expected one <bndbox> in the <object>, got {len(boxes)}")
    if absent := [key for key in _CORNERS if len(boxes[0].all(key)) != 1 or not boxes[0].text_of(key)]:
        raise LabelError(f"<bndbox> needs one <{absent[0]}> with a number in it")
    left, top, right, bottom = (_NUMBERS.parse(boxes[0].text_of(key)) for key in _CORNERS)
    box = (left - 1, top - 1, right - left + 1, bottom - top + 1)
    if parse_flag(element.text_of("difficult")):
        image.add_ignored(box)
    else:
        image.add_object(place, box=box)
