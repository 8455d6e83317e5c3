"""Which kind of cell each nucleus belongs to: by the network, as taught, or as overruled."""
