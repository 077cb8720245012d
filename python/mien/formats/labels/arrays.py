"""Images and labels that are already in memory."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mien.formats.labels.checks import as_numbers
from mien.formats.labels.draft import Draft
from mien.formats.labels.image_draft import ImageDraft
from mien.formats.labels.problems import LabelError
from mien.imaging.images import ImageLike, as_pixels, is_image

# The dimensions of one object's label. An image with several objects has one more.
_OBJECT_DIMENSIONS = {"boxes": 1, "points": 2, "weights": 1}


def read(images: Iterable[ImageLike], labels: dict[str, Any], draft: Draft) -> None:
    """Read ``labels``, which maps "boxes", "points" and "weights" to one entry for each image."""
    if not labels.keys() & {"boxes", "points"}:
        raise LabelError("images in memory need points= or boxes=")
    if is_image(images) and not isinstance(images, np.ndarray):
        raise LabelError("expected a sequence of images; put one image in a list")
    listed = _listed(images, "the images")
    entries = {kind: _listed(values, kind) for kind, values in labels.items()}
    for kind, values in entries.items():
        if len(values) != len(listed):
            raise LabelError(f"{kind} needs an entry for each of the {len(listed)} images, got {len(values)}")
    for index, image in enumerate(listed):
        place = f"image {index}"
        with draft.problems.at(place):
            added = draft.add_image(
                Path(image) if isinstance(image, str | os.PathLike) else as_pixels(image), place
            )
            _add_objects(
                added, {kind: _by_object(values[index], kind) for kind, values in entries.items()}, draft
            )


def _listed(values: Any, what: str) -> list[Any]:
    try:
        return list(values)
    except TypeError:
        raise LabelError(f"expected a sequence for {what}, got {type(values).__name__}") from None


def _by_object(values: object, kind: str) -> NDArray[np.float64]:
    if isinstance(values, np.ma.MaskedArray):
        values = np.where(np.ma.getmaskarray(values), np.nan, values.data)
    array = as_numbers(values, kind)
    is_one_object = array.ndim <= _OBJECT_DIMENSIONS[kind] and array.shape[:1] != (0,)
    return array[np.newaxis] if is_one_object else array


def _add_objects(image: ImageDraft, labels: dict[str, NDArray[np.float64]], draft: Draft) -> None:
    counts = {kind: len(values) for kind, values in labels.items()}
    if len(set(counts.values())) > 1:
        raise LabelError(f"the labels disagree on the number of objects: {counts}")
    for index in range(max(counts.values())):
        place = f"{image.place}, object {index}"
        label = {kind: values[index] for kind, values in labels.items()}
        with draft.problems.at(place):
            image.add_object(
                place, box=label.get("boxes"), points=label.get("points", ()), weights=label.get("weights")
            )
