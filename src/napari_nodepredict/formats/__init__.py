"""Other programs' files: tables and annotations, in and out."""
