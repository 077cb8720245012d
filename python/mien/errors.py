"""The errors that bad input raises. All are ``ValueError``s; a missing file raises ``FileNotFoundError``."""


class ModelError(ValueError):
    """A model file is truncated, inconsistent or of the wrong kind.

    Examples
    --------
    >>> mien.Detector.from_bytes(b"")
    Traceback (most recent call last):
    mien.errors.ModelError: the file is empty
    """


class ImageError(ValueError):
    """An image cannot be decoded, or an array is not one.

    Examples
    --------
    >>> mien.find_faces(b"not a photo")
    Traceback (most recent call last):
    mien.errors.ImageError: the 11 bytes given: not an image in a known format
    """


class DatasetError(ValueError):
    """A dataset has problems. The message lists each with its file and place.

    Examples
    --------
    >>> mien.read_dataset(["photo.jpg"], boxes=[[900, 0, 50, 50]])
    Traceback (most recent call last):
    mien.errors.DatasetError: image 0, object 0: the box 900, 0, 50, 50 covers no pixel of its 512x600 image
    """
