"""How a run went, in words, for the command line and the widget alike."""

from collections import Counter
from collections.abc import Sequence

from napari_nodepredict.models.predictors import listed
from napari_nodepredict.workflow.study_records import Plan
from napari_nodepredict.workflow.study_tables import CaseView


def headline(views: Sequence[CaseView]) -> str:
    """How many cases are in which state."""
    states = Counter(view.result.state for view in views)
    others = {
        "with too few nuclei": states["no summary"],
        "skipped": states["skipped"],
        "failed": states["failed"],
        "still to do": states["waiting"] + states["running"],
        "flagged for review": sum(bool(view.flags) for view in views),
    }
    counts = "".join(f", {count:,} {what}" for what, count in others.items() if count)
    return f"{states['done']:,} of {len(views):,} cases summarised{counts}."


def unmatched_ids(plan: Plan) -> list[str]:
    """A sentence for each side of the clinical join that has ids left over."""
    sides = {
        "Cases with no clinical row": plan.cases_without_row,
        "Clinical rows with no case": plan.rows_without_case,
    }
    return [f"{side}: {listed(ids)}." for side, ids in sides.items() if ids]
