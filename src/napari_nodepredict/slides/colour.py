"""From the pixels of any brightfield image to 8-bit RGB."""

import numpy as np
from numpy.typing import ArrayLike

from napari_nodepredict.arrays import Array, Rgb
from napari_nodepredict.errors import InputError

# Cameras store 10, 12 or 14 bits in 16-bit files, and floats run to 1 or to any of these.
_WHITE_LEVELS = tuple(2**bits - 1 for bits in (8, 10, 12, 14, 16, 32))
_DARK_FIELD_BRIGHTNESS = 45


def as_rgb(image: ArrayLike, white: float | None = None) -> Rgb:
    """An image as contiguous 8-bit RGB, with transparent areas white.

    Parameters
    ----------
    image
        Grey, grey with alpha, RGB or RGBA, with channels last, of any real type.
    white
        The value of full brightness. By default, `white_level` of the image.
    """
    pixels = np.asarray(image)
    require_picture(pixels.shape, pixels.dtype)
    pixels = np.atleast_3d(pixels)
    if pixels.dtype != np.uint8:
        scaled = pixels.astype(np.float32)
        scaled *= 255 / (white or white_level(pixels))
        np.nan_to_num(scaled, copy=False, nan=255)
        pixels = scaled.clip(0, 255, out=scaled).round(out=scaled).astype(np.uint8)
    if pixels.shape[2] in (2, 4):
        pixels, alpha = pixels[..., :-1], pixels[..., -1:]
        if alpha.min() < 255:
            pixels = 255 - (((255 - pixels) * alpha.astype(np.uint16) + 127) // 255).astype(
                np.uint8
            )
    return np.ascontiguousarray(pixels.repeat(3, axis=2) if pixels.shape[2] == 1 else pixels)


def require_picture(shape: tuple[int, ...], dtype: np.dtype[np.generic]) -> None:
    """Refuse an array that `as_rgb` cannot convert, without reading it."""
    if dtype.kind not in "buif":
        raise InputError(f"The image holds {dtype} values. Use an ordinary RGB or grey image.")
    if len(shape) not in (2, 3) or (len(shape) == 3 and shape[2] > 4):
        raise InputError(
            f"The image has shape {shape}, like a stack or a fluorescence image. "
            "Use one brightfield plane: grey, or RGB with the colours last."
        )
    if 0 in shape:
        raise InputError("The image is empty. Choose an image or region with pixels in it.")


def white_level(image: Array) -> float:
    """The value of full brightness: the top of the smallest usual range that holds the image."""
    pixels = np.atleast_3d(image)
    colours = pixels[..., : 3 if pixels.shape[2] >= 3 else 1]
    brightest = float(np.max(colours, initial=0, where=np.isfinite(colours)))
    if image.dtype.kind in "bf" and brightest < 2:  # Filters overshoot 1 a little.
        return 1.0
    return float(next((level for level in _WHITE_LEVELS if brightest <= level), brightest))


def require_brightfield(rgb: Rgb, name: str = "The image") -> None:
    """Refuse an image that is mostly dark, where every stain would be found everywhere."""
    step = max(1, max(rgb.shape) // 256)
    if np.median(rgb[::step, ::step].mean(axis=2)) < _DARK_FIELD_BRIGHTNESS:
        raise InputError(
            f"{name} is mostly dark, like a fluorescence or blank image. "
            "Use a brightfield image (H&E, IHC or cytology) with a light background."
        )
