"""The analysis of one region of a slide."""
