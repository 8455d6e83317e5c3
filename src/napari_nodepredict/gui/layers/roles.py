"""What each of our layers is for. Saved analyses hold these words, and layers are named by them."""

IMPORTED, COPY = "imported", "copy"

HOTSPOT, BEST_WINDOW = "hotspot", "best window"
DENSITY, ARTEFACTS = "stain density", "artefacts"
LIMIT, EXCLUDED = "search area", "excluded area"

STAIN, PREVIEW, MY_OUTLINES = "stain", "preview", "my outlines"
NUCLEI, EARLIER_NUCLEI = "nuclei", "earlier nuclei"
ALL_NUCLEI, HEAT_MAP = "all nuclei", "heat map"
COLOURS, SCORED_AREAS = "colours", "scored areas"
CELL_MARKS, HOTTEST_SPOT = "cell marks", "hottest spot"

SNAKES, CLICKS = "snakes", "snake clicks"

USERS = (None, IMPORTED, COPY)
"""Layers that the user brought, which may serve any purpose."""
