"""All the tissue of a slide, segmented and measured tile by tile in bounded memory."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import shapely
from pydantic_core import to_json

from napari_nodepredict.arrays import Floats
from napari_nodepredict.columns import MEASURED_WITH
from napari_nodepredict.errors import InputError
from napari_nodepredict.features.region import why_no_summary
from napari_nodepredict.features.scores import Scores, score_areas, score_nuclei
from napari_nodepredict.features.summary import Moments, summarize
from napari_nodepredict.formats.labels.pyramid import LabelWriter
from napari_nodepredict.progress import Progress, silent, stage
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.stain.adapt import adapt_stain
from napari_nodepredict.storage import PathLike, exclusive, write_json
from napari_nodepredict.tiling import Box, map_on_threads
from napari_nodepredict.workflow.recipe import Recipe
from napari_nodepredict.workflow.region.areas import in_micrometres, pixel_area
from napari_nodepredict.workflow.region.outputs import RECIPE, SUMMARY, provenance
from napari_nodepredict.workflow.whole_slide.maps import HeatMaps, read_heat_maps
from napari_nodepredict.workflow.whole_slide.tiles import Tiler

LABELS, NUCLEI, HEAT_MAPS = "labels.ome.zarr", "nuclei.parquet", "heat_maps.ome.tif"
WHOLE_SLIDE = "whole slide"

_SAMPLED_TILES = 10


@dataclass(frozen=True, eq=False)
class WholeSlideAnalysis:
    """The figures of a whole slide. Its labels, table and heat maps stay on disk, in `folder`."""

    folder: Path
    recipe: Recipe
    scope: str
    scores: Scores
    """Counts, the area of tissue and of artefacts, and with IHC the scores."""
    summary: dict[str, float] | None
    """The 44 moments of all included nuclei, or None with too few."""
    distributions: dict[str, Floats]
    """The 11 features of an even sample of those nuclei."""

    @property
    def problem(self) -> str | None:
        """Why there is no summary."""
        return None if self.summary else why_no_summary(self.scores)

    def read_nuclei(self, columns: list[str] | None = None) -> pd.DataFrame:
        """The table with a row per nucleus, or only some of its columns."""
        return pd.read_parquet(self.folder / NUCLEI, columns=columns)

    def read_heat_maps(self) -> dict[str, Floats]:
        """The nuclei per mm² and each feature's mean, in bins of 100 µm."""
        return read_heat_maps(self.folder / HEAT_MAPS)

    def case_row(self) -> dict[str, Any]:
        """The slide as a row of a case table: what it covers, its scores and its moments."""
        return {
            "covers": self.scope,
            **self.scores,
            **(self.summary or {}),
            # A model of hotspots must not be given whole slides.
            MEASURED_WITH: f"{self.recipe.measured_with()} | covers={WHOLE_SLIDE}",
        }


def analyze_whole_slide(
    slide: Slide,
    recipe: Recipe,
    out: PathLike,
    *,
    within: shapely.Geometry | None = None,
    areas: Mapping[str, shapely.Geometry] | None = None,
    progress: Progress = silent,
) -> WholeSlideAnalysis:
    """Segment and measure all the tissue of a slide, into a folder.

    An earlier result in the folder stays whole until the new one is.

    Parameters
    ----------
    slide : Slide
        From `open_slide`, with a pixel size.
    recipe : Recipe
        The stain and all settings.
    out : path
        Receives labels.ome.zarr, nuclei.parquet, the heat maps, recipe.json and summary.json.
    within : shapely geometry, optional
        Keep only the nuclei whose centres lie in this area, in (row, column) slide pixels.
    areas : mapping of name to geometry, optional
        Areas in slide pixels that each get their own scores in summary.json.
    progress : callable, optional
        Called with the finished share and a message.
    """
    tiler = Tiler(slide, recipe, within, stage(progress, 0, 0.04))
    if not tiler.tiles:
        raise InputError(
            f"No tissue was found on '{slide.name}'{'' if within is None else ' in that area'}. "
            "Check the slide and its annotations."
        )
    origin = provenance(slide, recipe)
    with _staged(Path(out)) as folder:
        tally = _write_tiles(tiler, folder, origin, stage(progress, 0.04, 1))
        wanted = {"kept", "included", "intensity", *(("y_um", "x_um") if areas else ())}
        columns = [name for name in pq.read_schema(folder / NUCLEI).names if name in wanted]
        nuclei = pd.read_parquet(folder / NUCLEI, columns=columns)
        scores = score_nuclei(nuclei, recipe.measure)
        scores |= {"tissue_mm2": tiler.tissue_mm2, "artefact_mm2": tiler.artefact_mm2}
        scores["looks_like_other_stain"] = adapt_stain(recipe.chosen_stain(), slide).looks_otherwise
        scope = WHOLE_SLIDE if within is None else f"{WHOLE_SLIDE}, within the drawn areas"
        analysis = WholeSlideAnalysis(
            Path(out), recipe, scope, scores, summarize(tally.moments), tally.samples
        )

        whole = pixel_area(Box.of(slide.shape))
        analysed_um = in_micrometres(whole if within is None else whole & within, slide)
        areas_um = {name: in_micrometres(area, slide) for name, area in (areas or {}).items()}
        details = {
            "problem": analysis.problem,
            "bounds_um": analysed_um.bounds,
            "areas": score_areas(nuclei, areas_um, analysed_um, recipe.measure) if areas else {},
        }
        recipe.save(folder / RECIPE)
        write_json(folder / SUMMARY, analysis.case_row() | details | origin)
    return analysis


class _Tally:
    """The moments of each distribution so far, and every `stride`-th of its values."""

    def __init__(self, stride: int) -> None:
        self._stride = stride
        self.moments: dict[str, Moments] = defaultdict(Moments)
        self.samples: dict[str, Floats] = {}

    def add(self, distributions: Mapping[str, Floats]) -> None:
        for name, values in distributions.items():
            chosen = values[-self.moments[name].count % self._stride :: self._stride]
            self.samples[name] = np.append(self.samples.get(name, ()), chosen)
            self.moments[name] += Moments.of(values)


def _write_tiles(tiler: Tiler, folder: Path, origin: dict[str, Any], progress: Progress) -> _Tally:
    view, origin_text = tiler.view, to_json(origin).decode()
    labels = LabelWriter(folder / LABELS, view, origin)
    maps = HeatMaps(np.multiply(view.shape[:2], view.mpp), tiler.corner_um)
    tally = _Tally(len(tiler.tiles) // _SAMPLED_TILES + 1)
    results = map_on_threads(tiler.analyze, tiler.tiles, stage(progress, 0, 0.95), "Finding nuclei")
    count, parquet = 0, None
    with ExitStack() as files:
        for tile, found in zip(tiler.tiles, results, strict=True):
            found.spans[:, 3] += count
            found.nuclei["label"] += count
            count += len(found.nuclei)
            labels.add(tile, found.spans)
            maps.add(found.nuclei)
            tally.add(found.distributions)
            table = pa.Table.from_pandas(found.nuclei, preserve_index=False)
            if parquet is None:
                schema = table.schema.with_metadata({"nodepredict": origin_text})
                writer = pq.ParquetWriter(folder / NUCLEI, schema, use_dictionary=False)
                parquet = files.enter_context(writer)
            parquet.write_table(table)
    labels.finish(stage(progress, 0.95, 1))
    maps.write(folder / HEAT_MAPS, origin_text)
    return tally


@contextmanager
def _staged(out: Path) -> Iterator[Path]:
    """Yield a folder whose files move into `out` once all are whole, the summary last."""
    # The name is fixed, so that a run clears away what a killed one left.
    folder = out / ".partial-whole-slide"
    refusal = f"Another analysis is writing to {out}. Choose another folder."
    with exclusive(out / ".whole-slide.lock", refusal):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            yield folder
            written = sorted(folder.iterdir(), key=lambda path: path.name == SUMMARY)
            (out / SUMMARY).unlink(missing_ok=True)
            if (out / LABELS).exists():
                (out / LABELS).rename(folder / "earlier")
            for path in written:
                path.replace(out / path.name)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
