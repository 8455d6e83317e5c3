"""What the manifest offers beside the widgets: reader, writers, samples and the demo."""
