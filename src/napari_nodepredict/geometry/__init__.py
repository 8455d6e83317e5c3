"""Outlines, polygons and label images as shapes, with no slide or colour in sight."""
