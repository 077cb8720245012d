"""Keeping some images out of training, to measure on."""

import numbers

import numpy as np

from mien._base.files import PathLike
from mien.formats.dataset import Dataset
from mien.formats.labels import read_dataset

type Parts = tuple[Dataset, Dataset]
type Validation = Dataset | PathLike | float | None
_DEFAULT_SHARE = 0.05
_DEFAULT_MOST = 100


def split(data: Dataset, validation: Validation, random: np.random.Generator) -> Parts:
    """Return the training images, shuffled, and the validation images, of which there may be none."""
    order = random.permutation(len(data))
    if validation is None:
        held = min(int(_DEFAULT_SHARE * len(data)), _DEFAULT_MOST)
    elif isinstance(validation, numbers.Real | float):
        if not 0 <= validation < 1:
            raise ValueError(f"validation must be a dataset, or a share from 0 to below 1, got {validation}")
        held = min(round(validation * len(data)), len(data) - 1)
    else:
        other = read_dataset(validation)
        if other.point_names != data.point_names:
            raise ValueError("the validation data has other points than the training data")
        return data[order], other
    return data[order[held:]], data[order[:held]]
