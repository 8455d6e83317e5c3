"""A cohort's cases on a dask.distributed cluster whose workers share the study's file system."""

import time
from collections.abc import Generator, Sequence

from napari_nodepredict import __version__
from napari_nodepredict.errors import InputError
from napari_nodepredict.overwriting import private_folder
from napari_nodepredict.progress import Progress
from napari_nodepredict.workflow.cohort.case import run_case
from napari_nodepredict.workflow.cohort.records import CaseResult
from napari_nodepredict.workflow.cohort.study import PLAN, CaseJob

_POLL_SECONDS = 0.1


def run_on_cluster(
    jobs: Sequence[CaseJob], address: str, progress: Progress
) -> Generator[tuple[CaseJob, CaseResult], None, None]:
    """Yield each case as it ends. The scheduler gives a lost worker's cases to another."""
    try:
        import distributed
    except ImportError:
        raise InputError(
            "--scheduler needs dask.distributed. Install napari-nodepredict[cluster]."
        ) from None
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No dask scheduler answers at {address} ({error}). Check that it runs, and that the "
            "address is the one it printed."
        ) from error
    with client:
        futures = client.map(_run_on_worker, jobs, pure=False)
        waiting = dict(zip(futures, jobs, strict=True))
        while waiting:
            done = len(jobs) - len(waiting)
            started = f"{done} of {len(jobs)} cases done"
            progress(done / len(jobs), started if done else "Waiting for the workers")
            time.sleep(_POLL_SECONDS)
            for future in [future for future in waiting if future.done()]:
                job = waiting.pop(future)
                if future.cancelled():
                    raise InputError(
                        f"The scheduler at {address} has gone. Finished cases are kept: run again."
                    )
                try:
                    result = future.result()
                except distributed.KilledWorker:
                    problem = "Each worker that tried it died. Check the slide, and their memory."
                    result = CaseResult(state="failed", problem=problem)
                    with private_folder():
                        result.save(job.result_file)
                yield job, result


def _run_on_worker(job: CaseJob) -> CaseResult:
    if (version := job.made_with[0]) != __version__:
        raise InputError(
            f"A worker runs napari-nodepredict {__version__}. Install {version} on all of them."
        )
    if not (job.study_folder / PLAN).exists():
        raise InputError(
            f"A worker cannot see {job.study_folder}. Put the study and the slides on a file "
            "system that all workers have under the same path."
        )
    return run_case(job)
