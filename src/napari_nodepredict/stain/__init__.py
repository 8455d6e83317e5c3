"""From colour to class."""
