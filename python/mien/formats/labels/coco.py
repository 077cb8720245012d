"""COCO JSON, with two keys of our own on an annotation: ``keypoint_weights`` and ``tps``."""

import json
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from mien.formats.dataset import Floats, Specimen
from mien.formats.labels.checks import as_numbers, checked_points
from mien.formats.labels.draft import Draft
from mien.formats.labels.export import Export, ExportedObject, decimals
from mien.formats.labels.image_draft import ImageDraft
from mien.formats.labels.problems import LabelError
from mien.formats.labels.text import Numbers, parse_flag, read_text
from mien.imaging.images import image_size

type Entry = dict[str, Any]
_VISIBLE = 2


def read(path: Path, draft: Draft) -> None:
    document = _parse(path)
    categories = {str(entry.get("id")): entry for _, entry in _entries(document, "categories", path, draft)}
    # A name may be any JSON value, of any size, so it is turned into text only once.
    category_names = {key: str(entry.get("name", key)) for key, entry in categories.items()}
    images = _read_images(document, path, draft)
    used: dict[str, Entry] = {}
    for place, entry in _entries(document, "annotations", path, draft):
        with draft.problems.at(place):
            image_id, category_id = str(entry.get("image_id")), str(entry.get("category_id"))
            if image_id not in images:
                raise LabelError(f"no image has the id {image_id:.60}")
            if "category_id" not in entry and len(categories) == 1:
                [category_id] = categories
            if draft.accepts(category_names.get(category_id, category_id)):
                used[category_id] = categories.get(category_id, {})
                _read_annotation(entry, images[image_id], place)
    for category in used.values():
        if names := category.get("keypoints"):
            draft.point_names = _checked_names(names)


def _parse(path: Path) -> Entry:
    text = read_text(path)
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise LabelError(f"is not valid JSON: {error}") from None
    if not isinstance(document, dict) or "images" not in document:
        raise LabelError('is not COCO: expected an object with "images" and "annotations"')
    return document


def _entries(document: Entry, key: str, path: Path, draft: Draft) -> Iterator[tuple[str, Entry]]:
    entries = document.get(key) or []
    if not isinstance(entries, list):
        raise LabelError(f'"{key}" must be a list')
    for index, entry in enumerate(entries):
        place = f"{path}: {key}[{index}]"
        if not isinstance(entry, dict):
            draft.problems.add(place, f"expected an object, got {entry!r:.60}")
        else:
            yield (f"{path}: {key[:-1]} {entry['id']!r:.60}" if "id" in entry else place), entry


def _read_images(document: Entry, path: Path, draft: Draft) -> dict[str, ImageDraft]:
    images: dict[str, ImageDraft] = {}
    numbers = Numbers()
    for place, entry in _entries(document, "images", path, draft):
        with draft.problems.at(place):
            image_id, name = str(entry.get("id")), entry.get("file_name")
            if image_id in images:
                raise LabelError("another image has the same id")
            # With this stand-in, a bad entry is not reported again for each of its annotations.
            images[image_id] = ImageDraft(path, place)
            if not isinstance(name, str):
                raise LabelError(f'expected text for "file_name", got {name!r:.60}')
            image = images[image_id] = draft.image_named(name, place)
            image.check_declared_size(*(numbers.parse(str(entry.get(key))) for key in ("width", "height")))
    return images


def _read_annotation(entry: Entry, image: ImageDraft, place: str) -> None:
    if any(parse_flag(str(entry[key])) for key in ("iscrowd", "ignore") if key in entry):
        image.add_ignored(entry.get("bbox"))
        return
    keypoints = as_numbers(entry.get("keypoints") or [], '"keypoints"')
    if keypoints.size % 3 or (keypoints.ndim != 1 and keypoints.shape[1:] != (3,)):
        raise LabelError(
            f'"keypoints" must be x, y and visibility for each point, got {keypoints.size} values'
        )
    keypoints = keypoints.reshape(-1, 3)
    keypoints[keypoints[:, 2] == 0, :2] = np.nan
    image.add_object(
        place,
        box=entry.get("bbox") or None,
        points=keypoints[:, :2],
        weights=entry.get("keypoint_weights"),
        score=entry.get("score"),
        specimen=_read_specimen(entry["tps"]) if "tps" in entry else None,
    )


def _checked_names(names: object) -> list[str]:
    texts = [str(name) for name in names] if isinstance(names, list) else [""]
    if not all(texts) or len(set(texts)) < len(texts):
        raise LabelError(
            f'the "keypoints" of a category must be a list of distinct names, got {names!r:.200}'
        )
    return texts


def _read_specimen(entry: object) -> Specimen:
    match entry:
        case {"keys": dict(keys), "curves": list(curves), "outlines": list(outlines)}:
            return Specimen(
                {key.upper(): str(value) for key, value in keys.items()},
                tuple(checked_points(curve)[0] for curve in curves),
                tuple(checked_points(outline)[0] for outline in outlines),
            )
    raise LabelError(f'"tps" must have "keys", "curves" and "outlines", got {entry!r:.60}')


def write(export: Export) -> Iterator[str]:
    category: Entry = {"id": 1, "name": "object"}
    if export.point_names:
        category |= {"keypoints": list(export.point_names), "skeleton": []}
    yield from _list_text('{"images":', _image_entries(export))
    yield from _list_text(',"annotations":', _annotation_entries(export))
    yield from _list_text(',"categories":', [category])
    yield "}\n"


def _list_text(before: str, entries: Iterable[Entry]) -> Iterator[str]:
    yield f"{before}["
    for index, entry in enumerate(entries):
        yield ("," if index else "") + json.dumps(entry, separators=(",", ":"), allow_nan=False)
    yield "]"


def _image_entries(export: Export) -> Iterator[Entry]:
    for image_id, labelled in enumerate(export.images, 1):
        name = export.image_name(labelled)
        width, height = image_size(labelled.image)
        yield {"id": image_id, "file_name": name, "width": width, "height": height}


def _annotation_entries(export: Export) -> Iterator[Entry]:
    ids = count(1)
    for image_id, labelled in enumerate(export.images, 1):
        entries = [_object_entry(each) for each in export.objects(labelled)]
        entries += [{"iscrowd": 1, **_box_entry(box)} for box in labelled.ignored]
        for entry in entries:
            yield {"id": next(ids), "image_id": image_id, "category_id": 1, **entry}


def _box_entry(box: Floats) -> Entry:
    x, y, width, height = decimals(box).tolist()
    return {"bbox": [x, y, width, height], "area": round(width * height, 4)}


def _object_entry(each: ExportedObject) -> Entry:
    entry: Entry = {"iscrowd": 0}
    if each.box is not None:
        entry |= _box_entry(each.box)
    if each.score is not None:
        entry["score"] = each.score
    if len(each.points):
        known = each.weights > 0
        entry["num_keypoints"] = int(known.sum())
        entry["keypoints"] = [
            value
            for point, is_known in zip(decimals(each.points).tolist(), known, strict=True)
            for value in ((*point, _VISIBLE) if is_known else (0, 0, 0))
        ]
        if (each.weights[known] < 1).any():
            entry["keypoint_weights"] = decimals(each.weights).tolist()
    if each.specimen:
        entry["tps"] = {
            "keys": each.specimen.keys,
            "curves": [_curve_entry(curve) for curve in each.specimen.curves],
            "outlines": [_curve_entry(outline) for outline in each.specimen.outlines],
        }
    return entry


def _curve_entry(curve: Floats) -> Any:
    return np.where(np.isnan(curve), np.array(None), decimals(curve)).tolist()
