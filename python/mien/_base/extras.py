"""Packages that only some features need."""

from importlib import import_module
from types import ModuleType


class MissingExtraError(ImportError):
    """A feature needs a package that is not installed. The message says how to get it."""


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'{purpose} needs {module}: run pip install ".[{extra}]" in mien\'s source folder'
        ) from error
