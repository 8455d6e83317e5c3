"""The Diagnosis widget."""
