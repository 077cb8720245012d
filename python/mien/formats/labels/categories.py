"""The kinds of object that a dataset has, and the choice of one."""

from mien._base.folders import natural_order
from mien.formats.labels.problems import MOST_LISTED, LabelError
from mien.formats.labels.spellings import composed, loose

EVERY = "*"


class Categories:
    """``wanted`` is a category's name, `EVERY` to take all as one, or None if there must be only one."""

    def __init__(self, wanted: str | None) -> None:
        self.wanted = wanted and composed(wanted)
        self._seen: set[str] = set()
        self._composed: dict[str, str] = {}

    def accepts(self, category: str) -> bool:
        """Note that the labels have this category, and say whether its objects are wanted."""
        if category not in self._composed:
            self._composed[category] = composed(category)
            self._seen.add(self._composed[category])
        return self.wanted in (None, EVERY, self._composed[category])

    def check(self) -> None:
        """Refuse a choice that the labels do not have, and the lack of a choice among several."""
        if self.wanted is None and len(self._seen) > 1:
            raise LabelError(
                f"has several categories ({_listed(self._seen)}); choose one with --category or category=, "
                f"or give {EVERY!r} there to take them all as one"
            )
        if self.wanted not in (None, EVERY, *self._seen):
            raise LabelError(f"has no category {self.wanted!r}; it has {_listed(self._seen)}")

    def notes(self) -> list[str]:
        alike = {
            name for name in self._seen if name != self.wanted and loose(name) == loose(self.wanted or "")
        }
        if self.wanted is None or not alike:
            return []
        return [
            f"the objects of {_listed(alike)} are left out, though that may be {self.wanted!r} misspelled"
        ]


def _listed(names: set[str]) -> str:
    return ", ".join(f"{name!r:.60}" for name in natural_order(names)[:MOST_LISTED]) or "none"
