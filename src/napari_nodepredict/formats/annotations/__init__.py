"""Annotation files: a reader per format, and the record that they all give."""
