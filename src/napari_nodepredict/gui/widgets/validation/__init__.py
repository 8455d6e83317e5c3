"""The Validation widget."""
