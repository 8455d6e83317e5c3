"""Label images and label pyramids."""
