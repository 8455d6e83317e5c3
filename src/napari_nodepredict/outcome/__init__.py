"""Predicting a patient's outcome from a case table. It sees tables only."""
