"""Random textures and colours for the synthetic parts of a crop."""

from functools import cache

import cv2
import numpy as np

from training.crops import SIDE


@cache
def _sheet(grain: float) -> np.ndarray:
    white = np.random.default_rng(round(10 * grain)).standard_normal((768, 768), np.float32)
    smooth = cv2.GaussianBlur(white, (0, 0), grain)
    return smooth / smooth.std()


def noise(rng: np.random.Generator, grain: float) -> np.ndarray:
    """Smooth noise of unit variance, with blobs of about `grain` pixels."""
    sheet = _sheet(grain)
    top, left = rng.integers(len(sheet) - SIDE, size=2)
    return sheet[top : top + SIDE, left : left + SIDE]


def between(rng: np.random.Generator, *colours: tuple[float, float, float]) -> np.ndarray:
    """A random blend of colours or densities, which is often close to one of them."""
    blend = rng.dirichlet([0.6] * len(colours)) @ np.array(colours)
    return blend * np.exp(rng.normal(0, 0.06, 3))


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def soft(mask: np.ndarray, blur: float = 0.7) -> np.ndarray:
    return cv2.GaussianBlur(mask.astype(np.float32), (0, 0), blur)


def transmitted(*layers: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """The light that passes layers of dye, each given as (amount per pixel, density in RGB)."""
    amounts = cv2.merge([np.maximum(amount, 0, dtype=np.float32) for amount, _ in layers])
    densities = np.array([colour for _, colour in layers], np.float32)
    return cv2.exp(amounts.reshape(SIDE * SIDE, -1) @ -densities).reshape(SIDE, SIDE, 3)
