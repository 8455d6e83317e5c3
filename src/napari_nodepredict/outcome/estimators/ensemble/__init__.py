"""Zarella's ensemble, and the SVM solver that makes it quick."""
