"""What is slow to import, listed in lazy.pyi, so that widgets open at once.

Each name loads on first use. That belongs inside a job, where it cannot freeze the window.
"""

import lazy_loader

__getattr__ = lazy_loader.attach_stub("napari_nodepredict", __file__)[0]
