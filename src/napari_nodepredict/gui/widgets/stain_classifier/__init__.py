"""The Stain classifier widget."""
