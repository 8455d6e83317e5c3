"""A calibrated pyramid that reads tiles, whatever the file."""
