"""A viewer's whole analysis in one file."""
