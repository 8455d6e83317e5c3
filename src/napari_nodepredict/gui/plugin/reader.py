"""napari's reader for slides, annotations, label images and saved analyses."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import napari
from napari.utils.notifications import show_info

from napari_nodepredict.errors import InputError
from napari_nodepredict.gui.layers import adapter
from napari_nodepredict.gui.layers.slide import LayerData, caution, slide_layer
from napari_nodepredict.gui.session.open_images import image_in_use
from napari_nodepredict.progress import silent
from napari_nodepredict.slides.opening import SLIDE_SUFFIXES, open_slide

_WHOLE_SLIDE_LABELS = "labels.ome.zarr"


def get_reader(path: str | Sequence[str]) -> Callable[[Any], list[Any]] | None:
    """`read`, if this is a file of ours. Several files as one stack are not."""
    if not isinstance(path, str):
        return None
    file = Path(path)
    if file.is_dir():
        return read if file.name == _WHOLE_SLIDE_LABELS or any(file.glob("*.dcm")) else None
    from napari_nodepredict.formats.annotations.reading import ANNOTATION_SUFFIXES
    from napari_nodepredict.formats.labels.images import LABEL_SUFFIXES

    # napari reads its own CSV files of shapes and points.
    suffixes = {*SLIDE_SUFFIXES, *ANNOTATION_SUFFIXES, *LABEL_SUFFIXES, ".nodepredict"} - {".csv"}
    return read if file.suffix.lower() in suffixes and file.is_file() else None


def read(path: str) -> list[Any]:
    """A slide as a lazy pyramid. Annotations and labels land on the selected or top image."""
    from napari_nodepredict.formats.labels.images import is_label_image

    file, viewer = Path(path), napari.current_viewer()
    if file.name == _WHOLE_SLIDE_LABELS:
        from napari_nodepredict.gui.layers.whole_slide import label_pyramid_layer

        return [label_pyramid_layer(file)]
    if file.suffix.lower() == ".nodepredict":
        _reopen(viewer, file)
        return [(None,)]
    if file.suffix.lower() not in SLIDE_SUFFIXES or is_label_image(file):
        return _annotations(viewer, file)
    slide = open_slide(file)
    if note := caution(slide):
        show_info(note)
    return [slide_layer(slide)]


def _annotations(viewer: Any, path: Path) -> list[LayerData]:
    from napari_nodepredict.gui.session.importing import import_job, placed

    image = image_in_use(viewer) if viewer else None
    imported = placed(import_job(path, image)(silent), image)
    if image is None:
        show_info(
            f"No slide is open, so {path.name} is in pixels. Open its slide first to align it."
        )
        return imported
    waiting = [options["metadata"] for _, options, _ in imported]

    # napari makes the layers itself, after the reader has returned.
    def added(event: Any) -> None:
        if event.value.metadata == waiting.pop():
            adapter.keep_on(image, event.value)
        if not waiting:
            viewer.layers.events.inserted.disconnect(added)

    viewer.layers.events.inserted.connect(added)
    return imported


def _reopen(viewer: Any, path: Path) -> None:
    from napari_nodepredict.gui.session.saving import ask_for_slide, restore
    from napari_nodepredict.workflow.saved.analysis import SavedAnalysis, SlideMovedError

    if viewer is None:
        raise InputError("A saved analysis needs a viewer. Open it in napari's window.")
    moved_to: dict[str, Path] = {}
    while True:
        try:
            restore(viewer, SavedAnalysis.load(path, moved_to))
            return
        except SlideMovedError as error:
            moved_to[error.saved_path] = ask_for_slide(None, error.saved_path)
