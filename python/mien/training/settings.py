"""Settings as frozen dataclasses whose fields carry their own limits and help, for Python and the command line."""

import difflib
import numbers
from collections.abc import Mapping
from dataclasses import field, fields, replace
from typing import Any


def setting(
    default: Any, help: str, *, within: tuple[float, float] | None = None, choices: tuple[str, ...] = ()
) -> Any:
    """Declare a field. A number must lie ``within`` its limits, and be whole if they are."""
    return field(default=default, metadata={"help": help, "within": within, "choices": choices})


def choose[S](
    presets: Mapping[str, S], preset: str, changes: Mapping[str, Any], forced: Mapping[str, Any], by: str
) -> S:
    """Return a preset with checked changes, and with the values that an export format ``by`` forces."""
    if refused := [
        f"{name}={changes[name]!r}" for name in forced if changes.get(name, forced[name]) != forced[name]
    ]:
        raise ValueError(f"{by} cannot hold {', '.join(refused)}")
    if preset not in presets:
        raise ValueError(f"preset must be one of {', '.join(presets)}, got {preset!r}")
    base: Any = presets[preset]
    known = {each.name: each.metadata for each in fields(base)}
    checked = {}
    for name, value in {**changes, **forced}.items():
        if name not in known:
            near = difflib.get_close_matches(name, known, n=1)
            hint = f"did you mean {near[0]!r}?" if near else f"there are {', '.join(known)}"
            raise TypeError(f"unknown setting {name!r}; {hint}")
        checked[name] = _checked(name, value, known[name], getattr(base, name))
    chosen: S = replace(base, **checked)
    return chosen


def _checked(name: str, value: Any, rules: Mapping[str, Any], default: Any) -> Any:
    if rules["choices"] and value not in rules["choices"]:
        raise ValueError(f"{name} must be one of {', '.join(rules['choices'])}, got {value!r}")
    if rules["within"] is None or (value is None and default is None):
        return bool(value) if isinstance(default, bool) else value
    low, high = rules["within"]
    whole = isinstance(low, int)
    if not (isinstance(value, numbers.Integral if whole else numbers.Real) and low <= value <= high):
        raise ValueError(f"{name} must be a {'whole ' * whole}number from {low:g} to {high:g}, got {value!r}")
    return type(low)(value)
