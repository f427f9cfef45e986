"""Errors. Each message names the cause and the remedy."""

from importlib.util import find_spec


class ShrugError(Exception):
    """Base of every error that shrug-cube raises on purpose."""


class InputError(ShrugError, ValueError):
    """An argument, cube or table that cannot be used as given."""


class BandError(InputError):
    """Bands are missing, or their names do not say which they are."""


class RadiometryError(InputError):
    """Stored values cannot be turned into reflectance without guessing."""


class LabelError(InputError):
    """Labels that cannot be fitted to or evaluated against."""


class LimitError(InputError):
    """A job or file past a stated limit."""


class SourceError(ShrugError):
    """A file, asset or catalogue that cannot be read."""


class ModelError(ShrugError):
    """A model file or encoder weights that are missing, damaged or unusable."""


class OutputError(ShrugError):
    """A result that cannot be written or reopened."""


class MissingExtraError(ShrugError, ImportError):
    """An optional dependency is not installed."""


def require(extra: str, *modules: str) -> None:
    """Raise, with the install command, unless all of ``modules`` are installed."""
    if missing := [name for name in modules if find_spec(name) is None]:
        raise MissingExtraError(
            f"This needs {' and '.join(missing)}, from the '{extra}' extra. "
            f'In a clone of shrug-cube, run: pip install ".[{extra}]"'
        )
