"""PASCAL VOC XML: a file for each image, with 1-based boxes that include both corners."""

from pathlib import Path

from mien.formats.labels.draft import Draft
from mien.formats.labels.image_draft import ImageDraft
from mien.formats.labels.problems import LabelError
from mien.formats.labels.text import parse_flag, parse_number
from mien.formats.labels.xml_tree import Element, parse_xml

ROOT_TAG = "annotation"
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_files(files: list[Path], root: Path, draft: Draft) -> None:
    for file in files:
        with draft.reading(file):
            annotation = parse_xml(file)
            if annotation.tag != ROOT_TAG:
                raise LabelError(
                    f"expected PASCAL VOC's <{ROOT_TAG}>, got <{annotation.tag:.60}>; "
                    "for other formats, name the label file itself"
                )
            folders = draft.layout.image_folders(file, root)
            path = draft.finder.for_label_file(file, folders, annotation.text_of("filename"))
            image = draft.add_image(path, str(file))
            for element in annotation.all("object"):
                with draft.problems.at(place := f"{file}:{element.line}"):
                    if draft.categories.accepts(element.text_of("name")):
                        _read_object(element, image, place)
            for size in annotation.all("size"):
                image.check_declared_size(*(parse_number(size.text_of(key)) for key in ("width", "height")))


def _read_object(element: Element, image: ImageDraft, place: str) -> None:
    if len(boxes := element.all("bndbox")) != 1:
        raise LabelError(f"expected one <bndbox> in the <object>, got {len(boxes)}")
    if absent := [key for key in _CORNERS if len(boxes[0].all(key)) != 1 or not boxes[0].text_of(key)]:
        raise LabelError(f"<bndbox> needs one <{absent[0]}> with a number in it")
    left, top, right, bottom = (parse_number(boxes[0].text_of(key)) for key in _CORNERS)
    box = (left - 1, top - 1, right - left + 1, bottom - top + 1)
    if parse_flag(element.text_of("difficult")):
        image.add_ignored(box)
    else:
        image.add_object(place, box=box)
