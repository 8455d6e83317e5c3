"""Classifiers and their validation. They see tables only."""
