"""The Open slide widget."""
