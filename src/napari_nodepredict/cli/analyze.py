"""`nodepredict analyze`."""

from pathlib import Path

from napari_nodepredict.cli.options import AnalysisOptions, Overwrite, Switch
from napari_nodepredict.cli.terminal import print_cautions, progress_bar
from napari_nodepredict.errors import InputError
from napari_nodepredict.overwriting import Outputs


def analyze(
    image: Path,
    /,
    *,
    out: Path,
    mpp: float | None = None,
    scene: str | None = None,
    annotations: Path | None = None,
    no_hotspot: Switch = False,
    whole_slide: Switch = False,
    geojson: Switch = False,
    overwrite: Overwrite = False,
    options: AnalysisOptions | None = None,
) -> None:
    """Segment and measure the nuclei in a slide's hotspot. A smaller image is analysed whole.

    Parameters
    ----------
    image
        A slide or image file.
    out
        The folder for report.html, nuclei.csv, summary.json, labels.tif, overlay.png, recipe.json.
    mpp
        The pixel size in µm. Needed if the file has none; it replaces the file's.
    scene
        Of a file with several scanned regions, the one's name or number.
    annotations
        Drawn areas, in any format. Only nuclei inside them count, and each gets its own scores.
    no_hotspot
        Analyse all of the annotated area, or of the image, as one region.
    whole_slide
        Analyse all tissue tile by tile, into labels.ome.zarr, nuclei.parquet and heat maps.
    geojson
        Also write the region's nuclei as nuclei.geojson, for QuPath.
    """
    options = options or AnalysisOptions()
    recipe = options.to_recipe()
    recipe.chosen_stain()
    if whole_slide and geojson:
        raise InputError("--geojson writes the nuclei of one region. Leave out --whole-slide.")

    from napari_nodepredict.formats.annotations.reading import read_annotations, region_of
    from napari_nodepredict.slides.opening import open_slide
    from napari_nodepredict.tiling import Box
    from napari_nodepredict.workflow.areas import named_areas, pixel_area
    from napari_nodepredict.workflow.region import outputs
    from napari_nodepredict.workflow.region.analysis import analyze_slide
    from napari_nodepredict.workflow.results import Analysis, case_summary

    written = [] if whole_slide else outputs.region_files(geojson)
    files = [out / name for name in written] + outputs.summary_files(out, recipe)
    inputs = [image, annotations, *options.files()]
    guarded = Outputs(outputs.ANALYSIS, files, inputs, overwrite=overwrite)

    slide = open_slide(image, mpp, scene)
    print_cautions(slide, scene)
    drawn = read_annotations(annotations, slide) if annotations else []
    within, areas = region_of(drawn, slide) if annotations else None, named_areas(drawn)
    with guarded, progress_bar() as progress:
        if whole_slide:
            from napari_nodepredict.workflow.whole_slide.analysis import analyze_whole_slide

            analysis: Analysis = analyze_whole_slide(
                slide, recipe, out, within=within, areas=areas, progress=progress
            )
        else:
            everything = pixel_area(Box.of(slide.shape)) if within is None else within
            region = everything if no_hotspot else None
            analysis = analyze_slide(slide, recipe, region=region, within=within, progress=progress)
            outputs.write_analysis(out, analysis, areas=areas, geojson=geojson)
    row, problem = analysis.case_row(), analysis.measurement.problem
    print(case_summary(row), *filter(None, [problem]), f"Results are in {out}.", sep="\n")
    others = [name for name in outputs.region_files(geojson=True) if name not in written]
    if older := [name for name in others if (out / name).exists()]:
        print(f"These files there are not from this run: {', '.join(older)}.")
