"""Benign, suspicious or malignant, from a case's cytology features."""
