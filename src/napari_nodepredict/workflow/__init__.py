"""Recipes, and the analysis of a region, a slide or a cohort."""
