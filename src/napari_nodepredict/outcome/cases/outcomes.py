"""From an outcome as people write it to two classes. Nothing is guessed."""

import re
import unicodedata
from typing import NamedTuple

import pandas as pd

from napari_nodepredict.columns import DIAGNOSIS, NODE_STATUS
from napari_nodepredict.errors import InputError
from napari_nodepredict.tables.missing import NOT_KNOWN
from napari_nodepredict.tables.rows import row_name

UNKNOWN = "unknown"

_STAGE = r"[ycpr]{0,2}n"
# With no node examined, none was found, and nothing is known.
_NOT_KNOWN = re.compile(rf"{NOT_KNOWN}|{_STAGE}x(\(.*\))?|({_STAGE}0)?\(?0/0\)?")


class Outcome(NamedTuple):
    """A column of outcomes as two classes.

    Attributes
    ----------
    values : Series
        0, 1 or, where the outcome is unknown, NaN. It has the input's index.
    class_names : (str, str)
        The names of 0 and 1.
    mapping : dict
        The class name, or "unknown", that each text in the column was read as.
    """

    values: pd.Series
    class_names: tuple[str, str]
    mapping: dict[str, str]


class _Vocabulary(NamedTuple):
    """Patterns for two classes, in lower case and without spaces."""

    class_names: tuple[str, str]
    patterns: tuple[str, str]
    advice: str

    def read(self, key: str) -> int | None:
        if (counts := re.fullmatch(r"(\d+)/(\d+)", key)) and int(counts[1]) > int(counts[2]):
            return None
        return next((i for i in (0, 1) if re.fullmatch(self.patterns[i], key)), None)


_NODES = _Vocabulary(
    ("negative", "positive"),
    (
        rf"{_STAGE}(0|-)(\(?(i[+-]|mol[+-]|sn|f|0/\d+)\)?)*|(node-?)?neg(ative)?|no|false|0(/\d+)?",
        # Registries code an unknown count as 90 or more, so those are not counts.
        rf"{_STAGE}(\+|[1-3](?!\d))(?!.*(n0|nx|\?)).*|(node-?)?pos(itive)?|yes|true"
        r"|([1-9]|[1-8]\d)(/\d+)?",
    ),
    "An outcome has two classes. For nodes, write a stage such as N0 or N1a, negative or positive, "
    "or the count of positive nodes",
)
_DIAGNOSES = _Vocabulary(
    ("benign", "malignant"), ("b|benign", "m|malignant"), "Write benign or malignant"
)
_YES_OR_NO = _Vocabulary(("no", "yes"), ("n|no|false", "y|yes|true"), "Write yes or no")
_SIGNS = _Vocabulary(("negative", "positive"), ("-", r"\+"), "")


def parse_outcome(values: pd.Series) -> Outcome:
    """Read node status, a diagnosis, or any column with two classes.

    N0 with its suffixes, "negative" and a count of 0 are negative. N1 to N3, N+, "positive" and
    counts above 0 are positive. NX, 0/0 and blanks are unknown. Two other values are taken in
    sorted order.

    Raises
    ------
    InputError
        If a value cannot be read. The message names it and its row.
    """
    texts = values.astype(object).map(_text)
    keys = {text: _key(text) for text in texts.unique()}
    known = {key for key in keys.values() if not _NOT_KNOWN.fullmatch(key)}
    vocabulary = _choose_vocabulary(str(values.name), known, keys)
    classes = {text: vocabulary.read(key) for text, key in keys.items() if key in known}
    if unread := [text for text, found in classes.items() if found is None]:
        where = row_name(values, texts.index[texts == unread[0]][0])
        others = f" (nor {len(unread) - 1} more)" if len(unread) > 1 else ""
        raise InputError(
            f"{values.name or 'The outcome'} in {where} is '{unread[0]}', which we cannot read as "
            f"an outcome{others}. {vocabulary.advice}, or leave the cell empty if it is unknown."
        )
    names = {None: UNKNOWN, 0: vocabulary.class_names[0], 1: vocabulary.class_names[1]}
    mapping = {text: names[classes.get(text)] for text in sorted(keys) if text}
    return Outcome(texts.map(classes).astype(float), vocabulary.class_names, mapping)


def _choose_vocabulary(column: str, known: set[str], keys: dict[str, str]) -> _Vocabulary:
    if known == {"-", "+"}:
        return _SIGNS
    if column == NODE_STATUS:
        return _NODES
    for vocabulary in (_DIAGNOSES, _YES_OR_NO):
        if all(vocabulary.read(key) is not None for key in known):
            return vocabulary
    if known & {"benign", "malignant"}:
        return _DIAGNOSES
    names_nodes = any(_NODES.read(key) is not None and key[0].isalpha() for key in known)
    # Sources differ on whether a diagnosis of 0 is benign, so its codes keep their own names.
    if names_nodes or len(known) != 2 or ("0" in known and column != DIAGNOSIS):
        return _DIAGNOSES if column == DIAGNOSIS else _NODES
    first, second = sorted(known)
    spelling = {key: text for text, key in keys.items()}
    patterns = re.escape(first), re.escape(second)
    return _Vocabulary((spelling[first], spelling[second]), patterns, "")


def _text(value: object) -> str:
    if pd.isna(value):
        return ""
    return re.sub(r"^(\d+)\.0+$", r"\1", str(value).strip())


def _key(text: str) -> str:
    plain = unicodedata.normalize("NFKC", text).casefold()
    plain = re.sub("[−–]", "-", "".join(plain.split()))
    return re.sub(r"(?<![\w.])0+(?=\d)", "", re.sub(r"(?<=\d)(out)?of(?=\d)", "/", plain))
