"""The stain that a case table's marker means, however a laboratory writes it."""

import difflib
import re
import unicodedata

HE = "he"
NAMES = {HE: "H&E", "her2": "HER2", "ki67": "Ki-67", "er": "ER", "pr": "PR"}

# Each also goes by its gene, and by the clones that only it is stained with.
_SPELLINGS = {
    HE: r"h ?(and|und|et|n|u)? ?e ?s?|ha?emato\w*( \w+)? eosin\w*|hps",
    "her2": r"(c ?)?(her|erb ?b?) ?(2|ii) ?(neu)?|neu|cerb2|herceptest|4b5|cb11",
    "ki67": r"m?ki ?67|mib ?1",
    "er": r"er ?(a|alpha|\u03b1)?|esr ?1|o?estrogen\w*",
    "pr": r"pg?r|progesteron\w*",
}
_FILLERS = re.compile(r"\b(ihc|dab|anti|antibody|stain|stained|staining|slide)\b")
_RELATIVES = re.compile(r"(her|erbb) ?[134]")
_NEAR = re.compile(r"(her|erb|ki|mib) ?\d|\b(her|erbb?|ki|mib)\b|hemato|haemato|eosin")


def marker_key(marker: str | None) -> str:
    """What all spellings of a marker share. It is a key of `NAMES` if the marker is one of them."""
    known = known_markers(marker or "")
    return known[0] if len(known) == 1 else _words(marker or "").replace(" ", "")


def known_markers(marker: str) -> list[str]:
    words = _words(marker)
    return [key for key, form in _SPELLINGS.items() if re.search(rf"\b({form})(ihc)?\b", words)]


def is_unclear(marker: str) -> bool:
    """Whether a marker names two that we know, or comes close to one without being it."""
    known, words = known_markers(marker), _words(marker)
    if known or _RELATIVES.fullmatch(words):
        return len(known) > 1
    is_near = difflib.get_close_matches(words.replace(" ", ""), ["her2", "ki67", "erbb2"], 1, 0.75)
    return bool(is_near or _NEAR.search(words))


def _words(marker: str) -> str:
    plain = re.sub(r"[\W_]+", " ", unicodedata.normalize("NFKC", marker).casefold())
    return " ".join(_FILLERS.sub(" ", plain).split()) or plain.strip()
