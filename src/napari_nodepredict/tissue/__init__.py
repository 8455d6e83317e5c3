"""Tissue, artefacts, slide ranking and the hotspot."""
