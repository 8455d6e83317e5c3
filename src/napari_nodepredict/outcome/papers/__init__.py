"""The papers' own tables and ways of scoring, for any cohort."""
