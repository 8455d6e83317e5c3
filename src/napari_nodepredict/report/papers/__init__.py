"""The papers' figures and tables, for the user's own cohort."""
