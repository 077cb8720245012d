"""The names of points that were given none."""


def numbered_names(count: int) -> tuple[str, ...]:
    """Name points from 0, padded with zeros so that they also sort correctly as text."""
    digits = len(str(count - 1))
    return tuple(f"{index:0{digits}}" for index in range(count))
