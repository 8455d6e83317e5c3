"""What the scripts that write docs/results.md share."""

import re
from pathlib import Path

from napari_nodepredict.storage import write_bytes

PAGE = Path(__file__).parents[1] / "results.md"


def markdown(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def size(metrics, class_names):
    negative, positive = class_names
    counts = f"{metrics.cases - metrics.positives} {negative}, {metrics.positives} {positive}"
    return f"{metrics.cases} cases ({counts})"


def write_section(parts):
    """Replace the section whose heading is the first of these paragraphs, or add it."""
    sections = re.split(r"\n(?=## )", PAGE.read_text("utf-8"))
    by_heading = {section.partition("\n")[0]: section for section in sections}
    by_heading[parts[0]] = "\n\n".join(parts) + "\n"
    write_bytes(PAGE, "\n".join(by_heading.values()).encode())
