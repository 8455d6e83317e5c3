"""The network that outlines nuclei and tells their kind."""
