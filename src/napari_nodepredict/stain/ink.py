"""The colours of marker pens, which no stain has. Each test takes (n, 3) optical densities."""

from napari_nodepredict.arrays import Floats, Mask


def is_cool_ink(density: Floats) -> Mask:
    """Green or pure blue, which absorb red light as haematoxylin does."""
    red, green, blue = density.T
    is_green = (green < 0.8 * red) & (green < 0.8 * blue)
    is_blue = (red > 1.15 * green) & (red > 0.6) & (blue < 0.3 * red)
    return is_green | is_blue


def is_foreign(density: Floats) -> Mask:
    """Haematoxylin, eosin and DAB all absorb green well, and none absorbs all colours alike."""
    red, green, blue = density.T
    is_red = (red < 0.2 * green) & (blue > 0.8 * green) & (green > 0.4)
    is_grey = (density.max(axis=1) - density.min(axis=1) < 0.17 * green) & (green > 0.25)
    is_black = density.min(axis=1) > 0.9
    return is_cool_ink(density) | is_red | is_grey | is_black
