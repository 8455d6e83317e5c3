"""Which cases train and which are held out. A patient is never on both sides."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from napari_nodepredict.arrays import Array, Mask
from napari_nodepredict.errors import InputError
from napari_nodepredict.outcome.cases.patients import patient_queue
from napari_nodepredict.outcome.cases.selection import Cases
from napari_nodepredict.outcome.validation.settings import ValidationSettings

INNER_FOLDS = 4
MAX_LEAVE_ONE_OUT_PATIENTS = 2000

_MOST_FOLDS_TO_REUSE = 10


class Split(NamedTuple):
    """One outer fold. `inner` numbers the inner fold of each training case, and is -1 elsewhere."""

    repeat: int
    fold: int
    test: Mask
    inner: Array

    @property
    def train(self) -> Mask:
        return self.inner >= 0

    def inner_splits(self) -> Iterator[tuple[Mask, Mask]]:
        """The training and held-out cases of each inner fold."""
        for fold in np.unique(self.inner[self.train]):
            yield self.train & (self.inner != fold), self.inner == fold


def split_cases(cases: Cases, settings: ValidationSettings) -> list[Split]:
    """The outer folds: by site if the cases have sites, or else as the settings say."""
    rng = np.random.default_rng(settings.seed)
    if cases.sites is not None:
        return list(_by_site(cases, cases.sites, rng))
    if settings.scheme == "leave-one-out":
        return list(_by_patient(cases, rng))
    return [
        split
        for repeat in range(settings.repeats)
        for split in _k_fold(cases, settings.folds, repeat, rng)
    ]


def _inner_folds(cases: Cases, train: Mask, rng: np.random.Generator) -> Array:
    folds = np.full(len(train), -1)
    folds[train] = patient_queue(cases.groups[train], cases.outcome[train], rng) % INNER_FOLDS
    return folds


def _k_fold(cases: Cases, folds: int, repeat: int, rng: np.random.Generator) -> Iterator[Split]:
    # With more folds than the rarer class has patients, folds would differ in their mix.
    folds = min(folds, *cases.patients_per_class)
    dealt = patient_queue(cases.groups, cases.outcome, rng) % folds
    for fold in range(folds):
        test = dealt == fold
        # The other outer folds make good inner folds, and then each inner fit serves two folds.
        reuse = INNER_FOLDS < folds <= _MOST_FOLDS_TO_REUSE
        inner = np.where(test, -1, dealt) if reuse else _inner_folds(cases, ~test, rng)
        yield Split(repeat, fold, test, inner)


def _by_patient(cases: Cases, rng: np.random.Generator) -> Iterator[Split]:
    count = cases.groups.max() + 1
    if count > MAX_LEAVE_ONE_OUT_PATIENTS:
        raise InputError(
            f"Leave-one-out takes at most {MAX_LEAVE_ONE_OUT_PATIENTS:,} patients, and the table "
            f"has {count:,}. Use k-fold."
        )
    positive = np.bincount(cases.groups, cases.outcome) > 0
    for patient in range(count):
        # Leaving out only a positive makes positives rarer and so lowers its own score: on noise
        # the AUC falls far below 0.5. Setting a negative aside too gives every fold the same mix.
        others = np.flatnonzero(positive != positive[patient])
        aside = rng.choice(others) if len(others) else patient
        train = ~np.isin(cases.groups, [patient, aside])
        yield Split(0, patient, cases.groups == patient, _inner_folds(cases, train, rng))


def _by_site(cases: Cases, sites: Array, rng: np.random.Generator) -> Iterator[Split]:
    for fold, site in enumerate(np.unique(sites)):
        test = sites == site
        train = ~np.isin(cases.groups, cases.groups[test])
        patients = [len(np.unique(cases.groups[train & (cases.outcome == c)])) for c in (0, 1)]
        if min(patients) < 3:
            rare = cases.class_names[int(np.argmin(patients))]
            raise InputError(
                f"Without '{site}', {min(patients)} {rare} patients are left to train on, and 3 "
                "are needed. Merge small sites, or validate by k-fold."
            )
        yield Split(0, fold, test, _inner_folds(cases, train, rng))
