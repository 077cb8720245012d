"""What the JSON formats share: parsing, lists of objects that know their places, and lists as text."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from mien.formats.labels.problems import LabelError, Problems
from mien.formats.labels.text import parse_number, read_text

type Entry = dict[str, Any]


def parse_json(path: Path) -> Any:
    text = read_text(path)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise LabelError(f"is not valid JSON: {error}") from None


def entries(document: Entry, key: str, path: Path, problems: Problems) -> Iterator[tuple[str, Entry]]:
    """Yield the place and the content of each object in the list ``document[key]``."""
    listed = document.get(key) or []
    if not isinstance(listed, list):
        raise LabelError(f'"{key}" must be a list')
    for index, entry in enumerate(listed):
        place = f"{path}: {key}[{index}]"
        if not isinstance(entry, dict):
            problems.add(place, f"expected an object, got {entry!r:.60}")
        else:
            yield (f"{path}: {key[:-1]} {entry['id']!r:.60}" if "id" in entry else place), entry


def id_of(entry: Entry, key: str) -> str:
    """Return an id as text, which is the same for 7, 7.0 and "7"."""
    value = entry.get(key)
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def numbers_of(entry: Entry, *keys: str) -> list[float]:
    """Return the numbers with these keys. One that is absent is NaN."""
    return [parse_number(str(entry.get(key))) for key in keys]


def list_text(before: str, listed: Iterable[Entry]) -> Iterator[str]:
    """Yield a JSON list piece by piece, so that it need not fit in memory."""
    yield f"{before}["
    for index, entry in enumerate(listed):
        yield ("," if index else "") + json.dumps(entry, separators=(",", ":"), allow_nan=False)
    yield "]"
