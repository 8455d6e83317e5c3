"""The Feature table widget."""
