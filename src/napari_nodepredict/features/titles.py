"""Columns in plain words, for tables, lists and figures."""

from napari_nodepredict.features.register import FEATURES
from napari_nodepredict.settings import unit_of

_TITLES = {
    "label": "No.",
    "intensity": "DAB grade",
    "se": "SE",
    "sd": "SD",
    "cv": "CV",
    "cell_class": "Class",
    "kept": "Scored",
    "included": "In summary",
    "on_edge": "Cut by the edge",
    "value": "Brightness",
    "nuclei_per_mm2": "Scored nuclei per mm²",
    "percent_positive": "Positive nuclei (%)",
    "architecture_radial_um": "Nest depth (µm)",
    "architecture_line_um": "Nest width (µm)",
}

_MEANINGS = {
    "hue": "Its colour: blue is about 0.65, and brown near 0 or 1.",
    "saturation": "How vivid its colour is, from 0 (grey) to 1.",
    "value": "From 0 (black) to 1 (white).",
    "aspect_ratio": "Length over width: 1 is round.",
    "circularity": "1 is a circle. Long or irregular nuclei have less.",
    "radial_contact_um": "How thick it is: the mean distance from its inside to its edge.",
    "line_contact_um": "How wide it is: the mean length of the lines across it.",
    "solidity": "1 is convex. Clefts and lobes lower it.",
    "haematoxylin_od": "How dark its haematoxylin is, as optical density.",
    "chromatin_texture": "How uneven its haematoxylin is. Coarse chromatin raises it.",
    "neighbour_um": "From its centre to that of the nearest other nucleus.",
    "dab_od": "How brown it is, as optical density.",
    "dab_around_od": "How brown its surroundings are. A positive nucleus is browner.",
    "intensity": "0 is negative, and 1 to 3 are 1+ to 3+.",
    "class_probability": "How sure its class is, from 0 to 1.",
    "confidence": "How clearly it is a nucleus, from 0 to 1.",
    "kept": "It is of the scored class, passes the filter and lies on no artefact.",
    "included": "Its size and shape count: it is scored, whole and, with IHC, positive.",
    "cyto_texture": "How uneven its grey is. Coarse chromatin raises it.",
    "cyto_smoothness": "How jagged its outline is: 0 is smooth.",
    "cyto_compactness": "How far it is from a circle, which has 0.",
    "cyto_concavity": "How deep its notches are.",
    "cyto_concave_points": "The share of its outline that lies in notches.",
    "cyto_symmetry": "How lopsided it is: 0 is symmetric.",
    "cyto_fractal_dimension": "How finely wrinkled its outline is.",
    "sd": "Standard deviation: how much the nuclei differ.",
    "cv": "The SD over the mean: pleomorphism, whatever the size.",
    "skew": "Above 0, a few nuclei lie far above the rest.",
    "kurtosis": "Above 0, outliers are commoner than in a normal distribution.",
    "se": "Standard error of the mean.",
    "worst": "The mean of the three largest values.",
}


def title_of(column: str) -> str:
    """A column's name in plain words, with its unit."""
    unit = unit_of(column)
    words = column.removeprefix("cyto_").split("_")[: -1 if unit else None]
    title = " ".join(words)
    title = title if len(title) == 1 else title.capitalize()
    title = FEATURES[column].title if column in FEATURES else title
    return _TITLES.get(column, f"{title} ({unit})" if unit else title)


def meaning_of(column: str) -> str:
    """What a column says, if its title does not."""
    return _MEANINGS.get(column, "")
