"""The Cell classifier widget."""
