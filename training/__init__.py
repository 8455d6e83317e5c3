"""Builds and fine-tunes the nuclei network. The only part of the project that uses PyTorch."""
