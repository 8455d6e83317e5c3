"""The analysis of all the tissue of a slide, tile by tile."""
