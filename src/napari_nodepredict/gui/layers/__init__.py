"""Our data as napari's layers, and back."""
