"""Seeded damage to files. Each mutation takes a ``random.Random`` and a file's bytes, and returns other bytes."""

import json
import re

import numpy as np

from mien._engine import Container

_NUMBERS = [0, 1, -1, 2, 3, 0.5, 255, 256, 2**15, 2**24, 2**31 - 1, 2**31, 2**63, 1e6, 1e20, 1e-40, 1e308]
_NUMBERS += [-1e6, -1e20, -1e308, float("nan"), float("inf"), -float("inf")]
_WORDS = [str(number).encode() for number in _NUMBERS] + [b"999999999", b"9" * 5000, b"a" * 5000, b"1,000"]
_WORDS += [b"", b"NA", b"..", b"C:\\", b"\0", b"\xff", b"\xef\xbb\xbf", "\N{SUPERSCRIPT TWO}".encode()]
_WORDS += [
    b"&#0;",
    b"&#xD800;",
    b"<a>" * 2000,
    b"[" * 2000,
    *(bytes([mark]) for mark in b"\"'\n\r\t ,;=:#<>&{}"),
]
_JSON_VALUES = [*_NUMBERS, 10**400, None, True, "", "a", "\0", "\ud800", "a" * 5000]
_JSON_VALUES += [[], {}, [[]], [None], ["a", "a"], [1, [2]], [[1, 2, 3]], {"\ud800": 1}, {"\x1b": {}}]


def any_bytes(random, data):
    """Flip a bit, or overwrite, remove, repeat or cut off a run."""
    # Headers come first, so half of the changes go near the start.
    start = random.randrange(min(len(data), random.choice([64, len(data)])) + 1)
    head, rest = data[:start], data[start:]
    length = random.choice([1, 2, 4, 8, 64])
    flipped = bytes(byte ^ 1 << random.randrange(8) for byte in rest[:1]) + rest[1:]
    overwritten = bytes(random.choices(b"\0\x01\x7f\x80\xff", k=length)) + rest[length:]
    return head + random.choice([flipped, flipped, overwritten, rest[length:], rest[:length] + rest, b""])


def words(random, data):
    """Replace a word or a number with an awkward one, or with another from the file."""
    if not (found := list(re.finditer(random.choice([rb"[\w.+-]+", rb"-?[0-9][0-9.e+-]*"]), data))):
        return data
    old = random.choice(found)
    new = random.choice([random.choice(_WORDS), random.choice(found)[0]])
    return data[: old.start()] + new + data[old.end() :]


def lines(random, data):
    """Remove a line, or copy it elsewhere."""
    rows = data.split(b"\n")
    row = rows.pop(random.randrange(len(rows)))
    for _ in range(random.randrange(3)):
        rows.insert(random.randint(0, len(rows)), row)
    return b"\n".join(rows)


def json_values(random, data):
    """Remove a value at any depth, or put one of any type in its place."""
    try:
        root = [json.loads(data)]
    except ValueError, RecursionError:  # from an earlier mutation
        return data
    places = [(root, 0)]
    for parent, key in places:
        if isinstance(value := parent[key], dict | list):
            places += [(value, inner) for inner in (value if isinstance(value, dict) else range(len(value)))]
    parent, key = random.choice(places)
    parent[key] = random.choice(_JSON_VALUES)
    if parent is not root and random.random() < 0.2:
        del parent[key]
    return json.dumps(root[0]).encode()


def arrays(random, data):
    """Change one array of a .mien file, and give the result a right checksum."""
    named = Container.from_bytes(np.frombuffer(data, np.uint8)).arrays()
    name = "card" if "card" in named and random.random() < 0.2 else random.choice(list(named))
    array = named[name].copy()
    with np.errstate(all="ignore"):
        if random.random() < 0.2:
            retyped = array.astype(random.choice(["u1", "i2", "i4", "i8", "f4", "f8"]))
            array = random.choice([retyped, array[:0], array[:-1], np.tile(array, 2), None])
        elif name == "card":
            array = np.frombuffer(random.choice([json_values, words])(random, array.tobytes()), np.uint8)
        elif array.size:
            where = random.choice([random.randrange(array.size), slice(None, None, random.randint(1, 3))])
            array[where] = np.float64(random.choice(_NUMBERS)).astype(array.dtype)
    named[name] = array
    return Container.pack([item for item in named.items() if item[1] is not None]).bytes().tobytes()


TEXT = (any_bytes, words, words, words, lines)
CONTAINER = (any_bytes, arrays, arrays, arrays)
