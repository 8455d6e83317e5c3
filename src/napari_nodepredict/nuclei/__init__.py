"""Watershed, snake, outline geometry and corrections."""
