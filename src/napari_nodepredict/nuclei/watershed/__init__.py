"""Nuclei from a stain's mask: the paper's watershed, and a refined one."""
