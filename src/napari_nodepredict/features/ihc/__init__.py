"""DAB in each nucleus, and its grade."""
