"""From a rough outline or a click to the edge of a nucleus."""
