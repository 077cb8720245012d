"""COCO JSON, with keys of our own on an annotation: ``keypoint_weights``, ``bbox_is_extent`` and ``tps``."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mien.formats.dataset import Floats, LabelledImage, LabelledObject, Specimen, box_around
from mien.formats.labels.checks import as_numbers, checked_points
from mien.formats.labels.draft import Draft
from mien.formats.labels.export import Export, Feature, decimals
from mien.formats.labels.image_draft import ImageDraft
from mien.formats.labels.json_document import Entry, entries, id_of, list_text, numbers_of
from mien.formats.labels.problems import LabelError
from mien.formats.labels.text import parse_flag
from mien.imaging.images import image_size

_VISIBLE = 2
_MISSING_KEYPOINT = (0, 0, 0)


def read(document: Any, path: Path, draft: Draft) -> None:
    check_is_coco(document)
    categories = {
        id_of(entry, "id"): entry for _, entry in entries(document, "categories", path, draft.problems)
    }
    # A name may be any JSON value, of any size, so it is turned into text only once.
    category_names = {key: str(entry.get("name", key)) for key, entry in categories.items()}
    images = _read_images(document, path, draft)
    used: dict[str, Entry] = {}
    for place, entry in entries(document, "annotations", path, draft.problems):
        with draft.problems.at(place):
            image_id, category_id = id_of(entry, "image_id"), id_of(entry, "category_id")
            if image_id not in images:
                raise LabelError(f"no image has the id {image_id:.60}")
            if "category_id" not in entry and len(categories) == 1:
                [category_id] = categories
            if draft.categories.accepts(category_names.get(category_id, category_id)):
                used[category_id] = categories.get(category_id, {})
                _read_annotation(entry, images[image_id], place)
    point_names = {_checked_names(names) for each in used.values() if (names := each.get("keypoints"))}
    if len(point_names) > 1 and draft.options.category is not None:
        raise LabelError("its categories have different keypoints, so they cannot be taken as one")
    draft.point_names = next(iter(point_names), None)


def check_is_coco(document: Any) -> None:
    if not isinstance(document, dict) or "images" not in document:
        raise LabelError(
            'is not COCO or LabelMe: expected an object with "images" and "annotations", or "shapes"'
        )


def _read_images(document: Entry, path: Path, draft: Draft) -> dict[str, ImageDraft]:
    images: dict[str, ImageDraft] = {}
    for place, entry in entries(document, "images", path, draft.problems):
        with draft.problems.at(place):
            image_id, name = id_of(entry, "id"), entry.get("file_name")
            if image_id in images:
                raise LabelError("another image has the same id")
            # With this stand-in, a bad entry is not reported again for each of its annotations.
            images[image_id] = ImageDraft(path, place)
            if not isinstance(name, str):
                raise LabelError(f'expected text for "file_name", got {name!r:.60}')
            image = images[image_id] = draft.image_named(name, place)
            image.check_declared_size(*numbers_of(entry, "width", "height"))
    return images


def _read_annotation(entry: Entry, image: ImageDraft, place: str) -> None:
    is_crowd, is_ignored = (parse_flag(str(entry.get(key))) for key in ("iscrowd", "ignore"))
    if is_crowd or is_ignored:
        image.add_ignored(entry.get("bbox"), is_crowd=is_crowd)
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
        box=None if entry.get("bbox_is_extent") else entry.get("bbox") or None,
        points=keypoints[:, :2],
        weights=entry.get("keypoint_weights"),
        score=entry.get("score"),
        specimen=_read_specimen(entry["tps"]) if "tps" in entry else None,
    )


def _checked_names(names: object) -> tuple[str, ...]:
    texts = [str(name) for name in names] if isinstance(names, list) else [""]
    if not all(texts) or len(set(texts)) < len(texts):
        raise LabelError(
            f'the "keypoints" of a category must be a list of distinct names, got {names!r:.200}'
        )
    return tuple(texts)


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
    # Some versions of pycocotools score no file that lacks "info".
    yield from list_text('{"info":{},"licenses":[],"images":', _image_entries(export))
    yield from list_text(',"annotations":', _annotation_entries(export))
    yield from list_text(',"categories":', [category])
    yield "}\n"
    if Feature.SINGLE_IGNORED in export.features:
        export.notices.append(
            "COCO's tools ignore only crowds, so every ignored region is written as a crowd"
        )


def _image_entries(export: Export) -> Iterator[Entry]:
    for image_id, labelled in enumerate(export.images, 1):
        name = export.image_name(labelled)
        width, height = image_size(labelled.image)
        yield {"id": image_id, "file_name": name, "width": width, "height": height}


def _annotation_entries(export: Export) -> Iterator[Entry]:
    ids = count(1)
    # pycocotools wants keypoints on every annotation of a category that has them, even on a crowd.
    point_count = len(export.point_names)
    no_points = {"num_keypoints": 0, "keypoints": _MISSING_KEYPOINT * point_count} if point_count else {}
    for image_id, labelled in enumerate(export.images, 1):
        listed = [_object_entry(each, labelled) for each in export.objects(labelled)]
        listed += [{"iscrowd": 1, **_box_entry(box)} for box in labelled.ignored]
        for entry in listed:
            yield {"id": next(ids), "image_id": image_id, "category_id": 1, **no_points, **entry}


def _box_entry(box: ArrayLike) -> Entry:
    x, y, width, height = decimals(box).tolist()
    return {"bbox": [x, y, width, height], "area": round(width * height, 4)}


def keypoint_values(each: LabelledObject) -> list[float]:
    """Return COCO's flat list of x, y and visibility."""
    pairs = zip(decimals(each.points).tolist(), each.weights, strict=True)
    return [
        value for point, weight in pairs for value in ((*point, _VISIBLE) if weight else _MISSING_KEYPOINT)
    ]


def object_box(each: LabelledObject, labelled: LabelledImage) -> ArrayLike:
    """Return the object's box or, as COCO's tools need one, the extent of its points, or else its image."""
    if each.box is not None:
        return each.box
    return box_around(each.known_points) if each.weights.any() else (0, 0, *image_size(labelled.image))


def _object_entry(each: LabelledObject, labelled: LabelledImage) -> Entry:
    entry: Entry = {"iscrowd": 0, **_box_entry(object_box(each, labelled))}
    if each.box is None:
        entry["bbox_is_extent"] = True
    if each.score is not None:
        entry["score"] = each.score
    if len(each.points):
        entry["num_keypoints"] = len(each.known_points)
        entry["keypoints"] = keypoint_values(each)
        if (each.weights % 1).any():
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
