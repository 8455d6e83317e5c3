"""The multisurface method tree, and its linear programmes."""
