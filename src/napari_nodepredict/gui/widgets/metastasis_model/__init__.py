"""The Metastasis model widget."""
