"""Finding nuclei, and keeping the user's corrections to them."""
