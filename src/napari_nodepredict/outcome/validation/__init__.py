"""How well a model predicts patients that it never saw."""
