"""Figures and the HTML report, drawn once for viewer and file."""
