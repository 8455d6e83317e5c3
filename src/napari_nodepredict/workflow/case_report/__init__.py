"""One page on one case, in a file that needs no other and runs no script."""
