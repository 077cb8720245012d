"""Telling formats apart where a suffix cannot: XML, text lists and folders."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from mien._base.folders import walk_files
from mien.formats.labels import box_lists, imglab, pts, voc, yolo
from mien.formats.labels.draft import Draft
from mien.formats.labels.problems import LabelError
from mien.formats.labels.text import listed_lines, read_text
from mien.formats.labels.xml_tree import parse_xml
from mien.imaging.images import IMAGE_SUFFIXES

LIST_SUFFIXES = (".dat", ".txt", ".info", ".lst")


def read_xml(path: Path, draft: Draft) -> None:
    root = parse_xml(path)
    if root.tag == "dataset":
        imglab.read(root, draft)
    elif root.tag == voc.ROOT_TAG:
        voc.read_files([path], path.parent, draft)
    else:
        raise LabelError(f"expected <dataset> (imglab) or <annotation> (PASCAL VOC), got <{root.tag:.60}>")


def read_list(path: Path, draft: Draft) -> None:
    if yolo.holds_labels(path):
        raise LabelError("holds the YOLO labels of one image; name the dataset's folder instead")
    box_lists.read(path, draft)


def read_folder(folder: Path, label_suffixes: Collection[str], draft: Draft) -> None:
    files = list(walk_files(folder, {*label_suffixes, *IMAGE_SUFFIXES}))

    def ending_in(suffixes: Collection[str]) -> list[Path]:
        return [file for file in files if file.suffix.lower() in suffixes]

    images = ending_in(IMAGE_SUFFIXES)
    if found := ending_in([".pts"]):
        pts.read_files(found, folder, draft)
    elif found := ending_in([".xml"]):
        voc.read_files(found, folder, draft)
    elif any(map(yolo.label_file, images)):
        yolo.read(images, ending_in([".txt"]), folder, draft)
    # Taking labelled photos for crops would train or score on nonsense without a word.
    elif found := [file for file in ending_in(label_suffixes) if _may_hold_labels(file)]:
        if yolo.holds_labels(found[0]):
            raise LabelError("has YOLO labels but not their images; name the folder that holds both")
        raise LabelError(f"has the label file {found[0]}; name it, or move it out if the images are crops")
    elif not images:
        raise LabelError("the folder has no images and no labels")
    else:
        for image in images:
            draft.add_crop(image, str(folder))


def _may_hold_labels(path: Path) -> bool:
    if path.suffix.lower() not in LIST_SUFFIXES:
        return True
    with suppress(LabelError):
        return any(map(box_lists.has_box, (line for _, line in listed_lines(read_text(path)))))
    return False
