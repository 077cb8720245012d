"""Names that people type, and so spell in several ways."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence


def loose(name: str) -> str:
    """Return what is left of a name without its case, its separators and the zeros that pad its numbers."""
    folded = unicodedata.normalize("NFKC", name).casefold().strip().removesuffix(".")
    unpadded = re.sub(r"(?<![0-9])0+(?=[0-9])", "", folded)
    # A separator stays between digits, so that 1_2 does not become 12.
    return re.sub(r"(?<![0-9]) | (?![0-9])", "", re.sub(r"[\s_-]+", " ", unpadded)) or name


def composed(name: str) -> str:
    """Return a name with each accent joined to its letter. macOS keeps them apart, which looks the same."""
    return unicodedata.normalize("NFC", name)


def usual_spellings(objects: Iterable[Sequence[str]]) -> dict[str, str]:
    """Map each of the objects' point names to the commonest spelling of that point.

    Two spellings that one object has both of are different points, however alike they are.
    """
    counts: Counter[str] = Counter()
    distinct: set[str] = set()
    for names, repeats in Counter(map(tuple, objects)).items():
        counts.update(dict.fromkeys(names, repeats))
        distinct.update(key for key, count in Counter(map(loose, names)).items() if count > 1)
    # The last spelling wins. Among equally common ones, that is the padded one or the one in lower case.
    usual = {loose(name): name for name in sorted(counts, key=lambda name: (counts[name], len(name), name))}
    return {name: name if loose(name) in distinct else composed(usual[loose(name)]) for name in counts}


def alternatives(objects: Iterable[Iterable[str]]) -> tuple[str, str] | None:
    """Return two point names of which every object has exactly one, as when one is the other misspelled."""
    name_sets = set(map(frozenset, objects))
    owners: defaultdict[str, set[int]] = defaultdict(set)
    for index, names in enumerate(name_sets):
        for name in names:
            owners[name].add(index)
    by_owners = {frozenset(indices): name for name, indices in sorted(owners.items())}
    everyone = frozenset(range(len(name_sets)))
    # Of such a pair, one name has at least half of the objects, and few names have that many.
    for indices, name in by_owners.items():
        if 2 * len(indices) >= len(everyone) and (other := by_owners.get(everyone - indices)):
            return name, other
    return None
