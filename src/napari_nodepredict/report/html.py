"""The report: one HTML file that needs no other file and runs no script."""

from base64 import b64encode
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

import jinja2

from napari_nodepredict import __version__
from napari_nodepredict.features.titles import (
    in_words,
)
from napari_nodepredict.outcome.evidence import Evidence
from napari_nodepredict.overwriting import Outputs, discard
from napari_nodepredict.progress import Progress, silent
from napari_nodepredict.report import exhibits, wording
from napari_nodepredict.report.exhibits import Exhibit
from napari_nodepredict.report.methods import methods
from napari_nodepredict.report.papers import exhibits as exhibits_papers
from napari_nodepredict.report.rendering import printed
from napari_nodepredict.storage import PathLike, write_bytes


def chapters(evidence: Evidence) -> dict[str, list[Exhibit]]:
    """Every figure and table, under its heading."""
    return {
        "Performance": list(exhibits.performance(evidence)),
        "The cohort": list(exhibits.cohort(evidence)),
        "The analyses of Zarella et al. (2015)": list(exhibits_papers.zarella(evidence)),
        "The analyses of Wolberg et al. (1995)": list(exhibits_papers.wolberg(evidence)),
    }


def write_report(
    path: PathLike,
    evidence: Evidence,
    *,
    source: str = "",
    figure_folder: PathLike | None = None,
    progress: Progress = silent,
) -> None:
    """Write the report.

    Parameters
    ----------
    path
        The HTML file.
    evidence
        From `gather_evidence`.
    source
        The name of the case table.
    figure_folder
        If given, each figure is also saved there as SVG and PNG.
    """
    parts = chapters(evidence)
    drawn = [(each, each.draw) for part in parts.values() for each in part if each.draw]
    formats = ("svg",) if figure_folder is None else ("svg", "png")
    pictures: dict[str, Mapping[str, bytes]] = {}
    for done, (exhibit, draw) in enumerate(drawn):
        progress(done / len(drawn), "Drawing the figures")
        pictures[exhibit.name] = printed(draw, exhibit.inches, *formats)

    template = files(__package__).joinpath("report.html.jinja").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True, trim_blocks=True, lstrip_blocks=True).render(
        evidence=evidence,
        target=in_words(evidence.cases.target),
        source=source,
        chapters=parts,
        pictures={name: b64encode(each["svg"]).decode() for name, each in pictures.items()},
        wording=wording,
        methods=methods(evidence),
        version=__version__,
    )
    written = {Path(path): page.encode()}
    if figure_folder is not None:
        for name, contents in pictures.items():
            written |= {Path(figure_folder, f"{name}.{kind}"): x for kind, x in contents.items()}
    with Outputs("validation", written):
        # Left over from another run in the same folder, a figure would pass for this run's.
        for old in set(Path(figure_folder).glob("*.*")) - written.keys() if figure_folder else ():
            discard(old)
        for file, content in reversed(written.items()):
            write_bytes(file, content)
