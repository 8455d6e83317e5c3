"""How tables say that a value is missing. Each pattern is for a whole cell, in any letter case."""

EMPTY = (
    r"|\?|n/?a|nan|null|<na>|#(n/a|nv|div/0!|value!|wert!|ref!|num!|name\?|null!)"
    r"|\[(not [a-z]+|unknown|discrepancy)\]"
)
"""What programs write for an empty cell. It is emptied as the table is read."""

NOT_KNOWN = (
    rf"{EMPTY}|'?--+|n[/.] ?[adr]\.?|unk(nown)?|missing|pending|\[[a-z ]+\]"
    r"|not ?(reported|known|available|applicable|assessed|done|evaluated|examined|recorded|stated)"
)
"""That, and what people write. Their words stay in the table, and no model takes them."""
