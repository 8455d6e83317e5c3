from pathlib import Path

import numpy as np
import pytest
from skimage.color import rgb2hsv

from napari_nodepredict import InputError
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.stain.adapt import adapt_stain
from napari_nodepredict.stain.hsv import hsv_cylinder
from napari_nodepredict.stain.settings import StainModel, is_ihc
from napari_nodepredict.stain.training import train_stain

GLASS, BLUE, BROWN, CRIMSON = (235, 232, 228), (110, 130, 190), (130, 75, 40), (130, 40, 60)


def marked(*marks, size=200):
    """Noisy pixels for marks that are given as (colour, class)."""
    colours, classes = (np.repeat(values, size, axis=0) for values in zip(*marks, strict=True))
    noise = np.random.default_rng(0).normal(0, 6, colours.shape)
    return (colours + noise).clip(0, 255).astype(np.uint8), classes, np.arange(len(classes)) // size


def test_the_cylinder_agrees_with_scikit_image():
    colours = np.random.default_rng(0).integers(0, 256, (500, 3), np.uint8)
    hue, saturation, value = rgb2hsv(colours).T
    plane = saturation * np.minimum(value / 0.2, 1) * np.exp(2j * np.pi * hue)
    assert hsv_cylinder(colours) == pytest.approx(np.c_[plane.real, plane.imag, value], abs=1e-4)


def test_black_cores_of_any_tint_go_with_dark_dab():
    training = train_stain(*marked((GLASS, 0), (BLUE, 1), (BROWN, 2), ((45, 20, 10), 2)))
    cores = np.array([(0, 0, 0), (0, 0, 4), (1, 3, 5), (4, 0, 0)])
    assert (training.classes_at(hsv_cylinder(cores)) == 2).all()


def test_three_classes_are_learned_across_the_wrap_of_hue_and_the_table_agrees():
    examples = marked((GLASS, 0), (GLASS, 0), (BLUE, 1), (BLUE, 1), (BROWN, 2), (CRIMSON, 2))
    training = train_stain(*examples)
    assert is_ihc(training.model)
    assert training.accuracy > 0.98
    assert training.model == train_stain(*examples).model
    stain = adapt_stain(training.model, Slide.from_arrays([examples[0].reshape(30, 40, 3)]))
    anything = np.random.default_rng(1).integers(0, 256, (20_000, 3), np.uint8)
    assert np.mean(stain.classify(anything) == training.classes_at(hsv_cylinder(anything))) > 0.99


def test_accuracy_comes_from_marks_that_were_held_out():
    # Every mark can be told apart, but one nucleus mark is unlike the other and like the glass.
    examples = marked((GLASS, 0), (GLASS, 0), ((60, 50, 140), 1), ((190, 190, 215), 1))
    training = train_stain(*examples)
    assert np.mean(training.classes_at(training.points) == training.classes) > 0.98
    assert training.accuracy == pytest.approx(0.75, abs=0.03)


def test_one_mark_of_a_class_trains_but_gives_no_accuracy():
    training = train_stain(*marked((GLASS, 0), (GLASS, 0), (BLUE, 1), size=1))
    assert training.accuracy is None
    assert training.classes_at(training.points).tolist() == [0, 0, 1]
    assert not is_ihc(training.model)


def test_a_huge_mark_does_not_drown_a_small_one():
    colours, classes, marks = marked((GLASS, 0), (BLUE, 1), size=100_000)
    colours[:20], marks[:20] = (220, 120, 170), 7
    assert np.sum(np.all(train_stain(colours, classes, marks).colours == colours[0], axis=1)) == 20


@pytest.mark.parametrize(
    ("examples", "message"),
    [
        (marked((BLUE, 1)), "No background"),
        (marked((GLASS, 0), (BROWN, 2)), "No nucleus"),
        (marked((GLASS, 0), (BLUE, 3)), "Classes are"),
        ((np.full((4, 3), 200), [0, 0, 1, 1], [0, 1, 2, 3]), "same colours"),
        ((np.zeros((4, 3)), [0, 1], [0, 1]), "one class"),
    ],
)
def test_marks_that_cannot_train_are_explained(examples, message):
    with pytest.raises(InputError, match=message):
        train_stain(*examples)


def test_the_stored_example_opens_and_comes_back_equal(tmp_path):
    model = StainModel.load(Path(__file__).parents[1] / "examples" / "stain-classifier-1.json")
    colours = np.array([[GLASS, BLUE, BROWN]], np.uint8)
    assert adapt_stain(model, Slide.from_arrays([colours])).classify(colours).tolist() == [
        [0, 1, 2]
    ]
    model.save(tmp_path / "stain.json")
    assert StainModel.load(tmp_path / "stain.json") == model
