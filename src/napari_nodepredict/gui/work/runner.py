"""The one background runner: work off the GUI thread, with progress and Cancel."""

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from qtpy.QtCore import QTimer, Signal
from qtpy.QtWidgets import QHBoxLayout, QProgressBar, QPushButton, QWidget

from napari_nodepredict.errors import USER_ERRORS, explain
from napari_nodepredict.gui.work.lifetime import living, when_destroyed
from napari_nodepredict.gui.work.replacing import ask_to_replace
from napari_nodepredict.overwriting import WouldReplaceError
from napari_nodepredict.progress import Cancelled, Progress

Result = TypeVar("Result")

_POLL_MS = 4


@dataclass
class _Job:
    work: Callable[[Progress], Any]
    done: Callable[[Any], object]
    needs: Sequence[Any]
    future: Future[Any] | None = None
    stop: threading.Event = field(default_factory=threading.Event)
    state: tuple[float, str] = (0.0, "Working")

    def report(self, fraction: float, message: str) -> None:
        if self.stop.is_set() or not threading.main_thread().is_alive():
            raise Cancelled
        self.state = fraction, message


class Runner(QWidget):
    """Runs one job at a time, and is its progress bar and Cancel button.

    `work(progress)` runs on a thread and must not touch layers or widgets. `done(result)` runs
    on the GUI thread, unless the job failed, was cancelled, or lost a layer that it `needs`.
    The thread never calls into Qt: a timer polls it, so closing the widget meanwhile is safe.
    """

    failed = Signal(str)
    cancelled = Signal()
    busy_changed = Signal()

    def __init__(self, viewer: Any, parent: QWidget, *, visible: bool = True) -> None:
        super().__init__(parent)
        self._viewer, self._shows_progress = viewer, visible
        self._pool = ThreadPoolExecutor(1, thread_name_prefix="nodepredict")
        self._jobs: list[_Job] = []
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._poll)
        self.bar, self.cancel_button = QProgressBar(), QPushButton("Cancel")
        self.cancel_button.clicked.connect(self._cancel_clicked)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self.bar, 1)
        row.addWidget(self.cancel_button)
        self.hide()
        when_destroyed(self, self.cancel)

    @property
    def busy(self) -> bool:
        return bool(self._jobs)

    def start(
        self,
        work: Callable[[Progress], Result],
        done: Callable[[Result], object],
        *,
        needs: Sequence[Any] = (),
    ) -> None:
        """Cancel what is running, and run this instead."""
        self.cancel()
        self.follow(work, done, needs=needs)

    def follow(
        self,
        work: Callable[[Progress], Result],
        done: Callable[[Result], object],
        *,
        needs: Sequence[Any] = (),
    ) -> None:
        """Run this after the running job, in place of any that waits: for live updates."""
        self._jobs[1:] = [_Job(work, done, needs)]
        self._advance()

    def hurry(self, seconds: float) -> None:
        """Wait briefly for the running job, so that a quick result shows in the same frame."""
        if self._jobs and (future := self._jobs[0].future):
            wait([future], seconds)
            self._poll()

    def cancel(self) -> None:
        del self._jobs[1:]
        for job in self._jobs:
            job.stop.set()

    def _cancel_clicked(self) -> None:
        self.cancel()
        self.bar.setFormat("Stopping")
        self.cancelled.emit()

    def _retry(self, job: _Job) -> None:
        self.failed.emit("")
        self.start(job.work, job.done, needs=job.needs)

    def _advance(self) -> None:
        if self._jobs and self._jobs[0].future is None:
            job = self._jobs[0]
            job.future = self._pool.submit(job.work, job.report)
        if self.busy != self._timer.isActive():
            self._timer.start() if self.busy else self._timer.stop()
            self.setVisible(self.busy and self._shows_progress)
            self.busy_changed.emit()

    def _poll(self) -> None:
        job = self._jobs[0]
        assert job.future is not None
        if not job.stop.is_set():
            if any(layer not in self._viewer.layers for layer in job.needs):
                job.stop.set()
                if self._shows_progress:
                    self.failed.emit("Stopped, because a layer that it needs was removed.")
            self.bar.setValue(round(100 * job.state[0]))
            self.bar.setFormat(f"{job.state[1]} %p%")
        if not job.future.done():
            return
        del self._jobs[0]
        self._advance()
        if job.stop.is_set():
            return
        try:
            job.done(job.future.result())
        except Cancelled:
            self.cancelled.emit()
        except WouldReplaceError as error:
            self.failed.emit(f"{error.cause} It was left as it is.")
            ask_to_replace(self.parentWidget(), error, partial(self._retry, job))
        except USER_ERRORS as error:
            self.failed.emit(explain(error))
        except Exception as error:
            logging.getLogger(__name__).exception("A background job failed")
            self.failed.emit(f"Unexpected error. {explain(error)}")


def all_idle() -> bool:
    """Whether no job runs in any widget: what a script that drives the widgets waits for."""
    return not any(held.busy for held in living() if isinstance(held, Runner))
