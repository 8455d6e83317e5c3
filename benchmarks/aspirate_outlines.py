"""Model-labelled rough outlines on the two original WDBC images, as upright ellipses.

The nuclei were chosen by eye, for being in focus and little overlapped, before anything was
measured. Those that the authors outlined are not marked in the images.
"""

import numpy as np

from napari_nodepredict.geometry.ellipses import ellipse_outline

# Per WDBC id: the file, and (x, y, half width, half height) in the image at twice its size.
# fmt: off
IMAGES = {
    925311: ("fna_92_5311_benign.gif", [
        (401, 278, 26, 25), (469, 302, 27, 25), (400, 356, 26, 20), (471, 370, 29, 22),
        (532, 400, 21, 22), (602, 406, 28, 19), (538, 312, 26, 24), (552, 257, 27, 20),
        (590, 279, 23, 22), (817, 267, 27, 21), (828, 308, 23, 19), (1035, 309, 22, 23),
        (731, 373, 28, 17), (664, 399, 26, 19), (646, 316, 26, 22),
    ]),
    915691: ("fna_91_5691_malignant.gif", [
        (449, 142, 33, 22), (396, 175, 29, 24), (503, 188, 26, 23), (555, 228, 29, 29),
        (622, 238, 33, 25), (481, 240, 27, 22), (413, 267, 25, 27), (505, 283, 33, 24),
        (565, 339, 26, 28), (648, 352, 27, 29), (838, 505, 30, 29), (894, 477, 31, 23),
        (948, 562, 30, 28), (1012, 577, 31, 26), (877, 593, 30, 26), (938, 609, 32, 22),
        (1099, 543, 24, 24), (1100, 431, 31, 25),
    ]),
}
# fmt: on


def rough_ellipses(case: int) -> list[np.ndarray]:
    corners = np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]])
    return [
        ellipse_outline(((y, x) + corners * (height, width)) / 2 - 0.5, 24)
        for x, y, width, height in IMAGES[case][1]
    ]
