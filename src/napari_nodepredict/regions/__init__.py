"""Tissue, slide ranking and the hotspot."""
