"""From a table to cases: predictors, outcomes and patients."""
