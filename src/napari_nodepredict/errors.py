"""Errors that a user can act on. The interfaces show their text and no traceback."""

from collections.abc import Sequence

from pydantic import ValidationError


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the remedy."""


class UncalibratedError(InputError):
    """A length in µm is needed, but the image has no pixel size."""


# A missing file or a full disk is as much the user's to fix as a bad value.
USER_ERRORS = (InputError, ValidationError, OSError)


def explain(error: Exception) -> str:
    """One line that tells the user what went wrong."""
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        cause = first["msg"].removeprefix("Value error, ")
        return f"{where}: {cause}" if where else cause
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    if isinstance(error, USER_ERRORS):
        return str(error)
    return f"{type(error).__name__}: {error}"


def listed(names: Sequence[object], most: int = 5) -> str:
    """A few names, quoted, and how many more there are."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(f"'{name}'" for name in names[:most]) + more
