"""Running a recipe on a cohort of cases, and the study folder that holds the results."""
