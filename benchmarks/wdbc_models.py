"""The accuracy of the cytology classifiers on WDBC, by ten repeats of stratified 10-fold."""

from collections.abc import Iterator

from harness import Row, show
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score

from napari_nodepredict.columns import CYTOLOGY_COLUMNS
from napari_nodepredict.outcome.diagnosis.wdbc import LOGISTIC_FEATURES, PLANE_FEATURES, load_wdbc
from napari_nodepredict.outcome.estimators.logistic import L2Logistic, StepwiseLogistic
from napari_nodepredict.outcome.estimators.msmt.estimator import MSMTree

# The model, its columns, and the lowest and highest accuracy that meet the target.
RUNS = {
    "MSM-T, the paper's three features": (MSMTree(), PLANE_FEATURES, (0.970, 0.980)),
    "MSM-T, search inside the folds": (MSMTree(), CYTOLOGY_COLUMNS, None),
    "Logistic, the paper's three features": (StepwiseLogistic(), LOGISTIC_FEATURES, (0.957, 0.967)),
    "Logistic, stepwise selection inside the folds": (StepwiseLogistic(), CYTOLOGY_COLUMNS, None),
    "L2 logistic, all 30 features": (L2Logistic(), CYTOLOGY_COLUMNS, (0.975, 1)),
}


def rows() -> Iterator[Row]:
    wdbc = load_wdbc()
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=10, random_state=0)
    for work, (model, columns, target) in RUNS.items():
        accuracy = cross_val_score(model, wdbc[list(columns)], wdbc["diagnosis"], cv=folds).mean()
        if target:
            low, high = target
            yield Row(work, f"{accuracy:.1%}", f"{low:.1%} to {high:.1%}", low <= accuracy <= high)
        else:
            yield Row(work, f"{accuracy:.1%}")


if __name__ == "__main__":
    show(rows())
