"""The parts from which widgets are built."""
