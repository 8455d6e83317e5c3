"""A module or a package per widget."""
