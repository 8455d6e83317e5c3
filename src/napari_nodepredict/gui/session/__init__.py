"""What a viewer's widgets share, and how it is kept current."""
