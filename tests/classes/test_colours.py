import numpy as np
from scipy.spatial.distance import pdist
from skimage.color import rgb2lab

from napari_nodepredict.classes.colours import GRADES, UNCLASSIFIED, class_colours
from napari_nodepredict.columns import CELL_CLASSES, IGNORE


def test_no_two_classes_or_grades_look_alike():
    classes = class_colours([*CELL_CLASSES, IGNORE, *"abcde"])
    colours = np.array([*classes.values(), *GRADES, UNCLASSIFIED]) / 255
    assert pdist(rgb2lab(colours)).min() > 30
