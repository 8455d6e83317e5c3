"""The Guide widget."""
