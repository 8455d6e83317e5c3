"""Tables in and out, as people save them."""
