"""Other programs' annotations and label images, in and out."""
