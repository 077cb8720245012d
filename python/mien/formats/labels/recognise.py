"""Telling formats apart where a suffix cannot: JSON, XML, text lists and folders."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from mien._base.folders import walk_files
from mien.formats.labels import box_lists, coco, imglab, labelme, pts, voc, yolo
from mien.formats.labels.draft import Draft
from mien.formats.labels.json_document import parse_json
from mien.formats.labels.layout import nearby_label_folders, parent_of, siblings
from mien.formats.labels.problems import LabelError
from mien.formats.labels.splits import VOC_LISTS, YAML_SUFFIXES, check_single_split
from mien.formats.labels.text import listed_lines, read_bytes, read_text, unquoted
from mien.formats.labels.xml_tree import parse_xml
from mien.imaging.images import IMAGE_SUFFIXES

LIST_SUFFIXES = (".dat", ".txt", ".info", ".lst")
# These formats have a file for each image, and are tried in this order.
_FILE_FOR_EACH_IMAGE: dict[str, Callable[[list[Path], Path, Draft], None]] = {
    ".pts": pts.read_files,
    ".xml": voc.read_files,
    ".json": labelme.read_files,
}
# A list of PASCAL VOC for one class, such as car_val.txt, says after each name whether the image shows it.
_VOC_PRESENCE = re.compile(r"\s+(?:-1|0|1)\Z")
_MOST_FILES_SEARCHED = 20


def read_json(path: Path, draft: Draft) -> None:
    document = parse_json(path)
    if labelme.is_labelme(document):
        labelme.read_files([path], path.parent, draft)
    else:
        coco.read(document, path, draft)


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
    lines = [(number, unquoted(line)) for number, line in listed_lines(read_text(path))]
    above = parent_of(path.parent)
    if voc_lists := [each for each in (path.parent, above) if each.resolve().name.lower() == VOC_LISTS]:
        draft.finder.folders = [draft.options.image_folder] if draft.options.image_folder else []
        draft.finder.folders += [*siblings(voc_lists[0], ["jpegimages", "images"]), parent_of(voc_lists[0])]
        _read_listed_images([(number, _VOC_PRESENCE.sub("", line)) for number, line in lines], path, draft)
    elif lines and all(Path(line).suffix.lower() in IMAGE_SUFFIXES for _, line in lines):
        draft.also_look_in(above, Path())
        _read_listed_images(lines, path, draft)
    else:
        box_lists.read(path, draft)


def _read_listed_images(lines: list[tuple[int, str]], path: Path, draft: Draft) -> None:
    """Read one part of a dataset, from a list that only names its images."""
    images = []
    for number, name in lines:
        with draft.problems.at(draft.place(number)):
            if not (image := draft.finder.find(name)).is_file():
                raise LabelError(f"no such image: {str(image)!r:.300}")
            images.append(image)
    if not _read_labels_of(list(dict.fromkeys(images)), [], path.parent, draft) and images:
        raise LabelError("lists names but no boxes; a list of images without objects goes in --backgrounds")


def read_folder(folder: Path, label_suffixes: Collection[str], draft: Draft) -> None:
    files = list(walk_files(folder, {*label_suffixes, *IMAGE_SUFFIXES, *YAML_SUFFIXES}))
    check_single_split(folder, files)

    def ending_in(suffixes: Collection[str]) -> list[Path]:
        return [file for file in files if file.suffix.lower() in suffixes]

    for suffix, read_files in _FILE_FOR_EACH_IMAGE.items():
        if _can_be_for_each_image(found := ending_in([suffix])):
            read_files(found, folder, draft)
            return
    images = ending_in(IMAGE_SUFFIXES)
    if _read_labels_of(images, ending_in([".txt"]), folder, draft):
        return
    # Taking labelled photos for crops would train or score on nonsense without a word.
    if found := [file for file in ending_in(label_suffixes) if _may_hold_labels(file)]:
        if yolo.holds_labels(found[0]):
            raise LabelError("has YOLO labels but not their images; name the folder that holds both")
        raise LabelError(f"has the label file {found[0]}; name it, or move it out if the images are crops")
    if not images:
        raise LabelError("the folder has no images and no labels")
    if nearby := _nearby_labels(folder, images, label_suffixes):
        raise LabelError(
            f"its images have labels in {nearby}; name that, or move the folder if they are crops"
        )
    for image in images:
        draft.add_crop(image, str(folder))


def _read_labels_of(images: list[Path], text_files: list[Path], root: Path, draft: Draft) -> bool:
    """Read the label files that have the stems of ``images``, and say whether there are any."""
    for suffix, read_files in _FILE_FOR_EACH_IMAGE.items():
        found = [file for image in images if (file := draft.layout.label_file(image, suffix))]
        if _can_be_for_each_image(found):
            read_files(list(dict.fromkeys(found)), root, draft)
            if unlabelled_count := len(images) - len(found):
                draft.notes.append(f"{unlabelled_count:,} image(s) have no {suffix} file, and are left out")
            return True
    if has_labels := any(draft.layout.label_file(image, ".txt") for image in images):
        yolo.read(images, text_files, root, draft)
    return has_labels


def _can_be_for_each_image(files: list[Path]) -> bool:
    return any(file.suffix.lower() != ".json" or b'"shapes"' in read_bytes(file) for file in files)


def _nearby_labels(folder: Path, images: list[Path], label_suffixes: Collection[str]) -> Path | None:
    """Return a label file outside ``folder`` that names the first, the middle or the last of its images."""
    samples = images[0], images[len(images) // 2], images[-1]
    names = "|".join(re.escape(image.name) for image in samples)
    mention = re.compile(rf"(?<![\w.-])(?:{names})")
    stems = {image.stem for image in samples}
    for nearby in nearby_label_folders(folder):
        files = sorted(nearby.iterdir(), key=lambda file: (file.stem not in stems, file))
        for file in [file for file in files if file.suffix.lower() in label_suffixes][:_MOST_FILES_SEARCHED]:
            with suppress(LabelError, OSError):
                if _may_hold_labels(file) and mention.search(read_text(file, errors="replace")):
                    return file
    return None


def _may_hold_labels(path: Path) -> bool:
    if path.suffix.lower() not in LIST_SUFFIXES:
        return True
    with suppress(LabelError):
        return any(map(box_lists.has_box, (line for _, line in listed_lines(read_text(path)))))
    return False
