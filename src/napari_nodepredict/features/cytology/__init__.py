"""Wolberg's features of outlined nuclei."""
