"""The Snake widget."""
