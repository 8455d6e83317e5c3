"""How a command line or a form names columns and values."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import BeforeValidator

NONE = "none"
"""The user's word that no column holds the patient, or the site."""


def split_at_commas(names: str | float | Iterable[str | float]) -> list[str]:
    text = ",".join(map(str, [names] if isinstance(names, str | float | int) else names))
    return [name.strip() for name in text.split(",") if name.strip()]


Names = Annotated[tuple[str, ...], BeforeValidator(split_at_commas)]
