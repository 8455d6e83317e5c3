"""The histology features: colour, shape and architecture."""
