"""Measurements and their summaries."""
