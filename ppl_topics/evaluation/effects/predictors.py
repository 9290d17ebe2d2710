"""Topics as predictors: an outcome regressed on some topics' proportions, and on controls."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

from ppl_topics.errors import InputError, one_of, warn, whole_number
from ppl_topics.evaluation.effects import calibration, clusters, grouping, marks, resampling
from ppl_topics.evaluation.effects.calibration import BERNOULLI, FAMILIES
from ppl_topics.evaluation.effects.least_squares import Coefficients, Variance
from ppl_topics.evaluation.effects.questions import Study
from ppl_topics.evaluation.effects.reading import Error, Reader
from ppl_topics.evaluation.effects.result import Effects, Predictors
from ppl_topics.evaluation.effects.sampling import POPULATION, IntervalOptions
from ppl_topics.evaluation.topics.tables import listed
from ppl_topics.models import coding, formulas
from ppl_topics.results.record import array, topic_names

_JACKKNIFE_PARTS, _WORD_DRAWS = 200, 100
_WEAK = 0.1  # a reliability


def regress(
    study: Study, column: Any, topics: Any, controls: str | None, family: str, *notes: str
) -> Effects:
    values = grouping.column(study.reader.corpus, column, "outcome")
    reader, name = study.reader, "outcome" if values.name is None else str(values.name)
    chosen, known = _chosen_topics(reader, topics), values.iloc[study.rows].dropna()
    if known.nunique() < 2:
        raise InputError(f"The outcome {name!r} takes fewer than two values: nothing to predict.")
    frame, variables = study.metadata.iloc[known.index], {}
    terms: tuple[str, ...] = (formulas.INTERCEPT,)
    matrix, said = np.ones((len(frame), 1)), list[str]()
    if controls is not None:
        design, frame, said = study.design(controls, frame)
        matrix, variables, terms = design.matrix(frame), study.variables(design), design.terms
        if values.name in design.columns:
            raise InputError(f"{name!r} is the outcome, so it cannot also be a control.")
    rows = frame.index.to_numpy()
    outcome, quantity = _as_outcome(known[rows], name, one_of("family", family, FAMILIES))
    study.require_no_small_class(outcome)
    # A binary outcome is often cut from a rating, whose few values are no clusters.
    options = study.options_for({name: (values, clusters.LONGEST_SCALE // 2 + 1)} | variables)
    terms = (*(f"topic_{k}" for k in chosen), *terms)
    if len(set(terms)) < len(terms):
        raise InputError("A control has the name of a topic's term, as topic_0 is: rename it.")
    if len(rows) <= len(terms) + 1 or not options.units(rows).any():
        raise InputError(
            f"{len(rows):,} documents in {options.units(rows).max() + 1:,} {options.unit}s are too "
            f"few for {len(terms)} coefficients: name fewer topics or controls, or a finer cluster."
        )
    regression = _Regression(reader, options, rows, chosen, outcome, matrix, family)
    found = marks.topic_marks(reader.record)
    own = (
        *notes,
        *_meaning(reader, chosen, quantity),
        *said,
        *_missing(values, name),
        *options.notes(rows),
        *marks.doubt_notes(found.loc[chosen]),
        *list(reader.notes(has_intervals=True))[0 if reader.is_partial else 1 :],
    )
    predictors = Predictors(name, quantity, controls, tuple(chosen), terms, len(rows))
    coefficients = regression.coefficients()
    return Effects(options, own, coefficients, predictors, found, reader.sums_to_one)


class _Regression:
    def __init__(
        self,
        reader: Reader,
        options: IntervalOptions,
        rows: np.ndarray,
        topics: list[int],
        outcome: np.ndarray,
        controls: np.ndarray,
        family: str,
    ) -> None:
        self._reader, self._options, self._rows, self._topics = reader, options, rows, topics
        self._outcome, self._family, self._weights = outcome, family, options.weights_of(rows)
        basis, root = np.linalg.qr(controls)
        self._controls, self._root = basis * np.sqrt(len(rows)), root / np.sqrt(len(rows))
        self._noise, self._scores = reader.noise(rows), reader.scores[:, topics]
        if not self._noise.has_pairs.any():
            raise InputError("No document has two different words, so their noise is unknown.")
        self._known = np.c_[self._controls, np.log(np.maximum(reader.corpus.lengths[rows], 1))]
        self._estimates = reader.proportions(rows)[:, topics]
        self._total = self._noise.total(self._scores, self._weights)
        self._found: np.ndarray | None = None

    def coefficients(self) -> Coefficients:
        calibrated = self._calibrated(self._estimates, self._total, self._weights)
        if calibrated.reliability < _WEAK:
            warn(
                "These documents' words can hardly tell some of the topics apart, so the slopes "
                "are unreliable: name fewer or larger topics."
            )
        self._found, settled = calibration.coefficients(
            self._family, self._outcome, calibrated, self._controls, self._weights
        )
        if not settled:
            raise InputError(
                "The terms predict the outcome all but perfectly in some documents, so the log "
                "odds have no finite estimate: drop a term, merge rare levels, or use "
                'family="gaussian".'
            )
        parts = [
            Variance.of(Error(deviations[..., None], degrees))
            for deviations, degrees in (
                self._sampling(),
                *self._reader.errors(self._under),
            )
        ]
        root = linalg.block_diag(np.eye(len(self._topics)), self._root)
        return Coefficients(root, self._found[None], parts, np.eye(1))

    def _sampling(self) -> Error:
        options, weights = self._options, self._weights

        def without(dropped: np.ndarray) -> np.ndarray:
            total = self._total - self._noise.total(self._scores, weights * dropped)
            return self._fitted(self._estimates, total, weights * ~dropped)

        def shifted(change: np.ndarray) -> np.ndarray:
            return self._fitted(self._estimates + change, self._total, weights)

        if options.scope == POPULATION:
            units = options.units(self._rows)
            return resampling.jackknife(without, units, _JACKKNIFE_PARTS, options.seed)
        error = resampling.from_words(shifted, self._noise, self._scores, _WORD_DRAWS, options.seed)
        return error if self._reader.unmixes else error._replace(degrees=np.nan)

    def _under(self, scores: np.ndarray) -> np.ndarray:
        scores = scores[:, self._topics]
        estimates = self._estimates + self._noise.frequencies @ (scores - self._scores)
        return self._fitted(estimates, self._noise.total(scores, self._weights), self._weights)

    def _fitted(self, estimates: np.ndarray, total: np.ndarray, weights: np.ndarray) -> np.ndarray:
        calibrated = self._calibrated(estimates, total, weights)
        return calibration.coefficients(
            self._family, self._outcome, calibrated, self._controls, weights, self._found
        )[0]

    def _calibrated(
        self, estimates: np.ndarray, total: np.ndarray, weights: np.ndarray
    ) -> calibration.Calibrated:
        sizes = self._noise.sizes
        noise = total / max(weights @ (sizes * self._noise.has_pairs), 1e-12)
        return calibration.calibrate(estimates, noise, sizes, self._known, weights)


def _chosen_topics(reader: Reader, given: Any) -> list[int]:
    """By default all but the largest, with which the others are then compared."""
    names, count = topic_names(reader.record).tolist(), reader.record.model.topics
    if given is None:
        sizes = array(reader.record, "posterior/prevalence").mean((0, 1))
        used = ~reader.unused
        used[sizes.argmax()] &= not reader.sums_to_one
        given = np.flatnonzero(used)
    chosen = [
        names.index(one_of("topic", k, list(filter(None, names))))
        if isinstance(k, str)
        else whole_number("A topic", k, minimum=0)
        for k in (given if pd.api.types.is_list_like(given) else [given])
    ]
    if not chosen or max(chosen) >= count or len(set(chosen)) < len(chosen):
        raise InputError(f"topics must be different ids from 0 to {count - 1}, or names.")
    if reader.sums_to_one and len(chosen) == count:
        raise InputError(
            "The proportions sum to 1, so they cannot all be predictors: leave out at least one "
            "topic, with which the others are compared."
        )
    return chosen


def _as_outcome(values: pd.Series, name: str, family: str) -> tuple[np.ndarray, str]:
    """Numbers, and what they measure. Of two labels, the later one counts as 1."""
    values = values.infer_objects()
    kind, (codes, labels) = coding.kind_of(values), pd.factorize(values, sort=True)
    if len(labels) == 2 and (family == BERNOULLI or kind in (coding.CATEGORY, coding.BOOLEAN)):
        measure = "log odds" if family == BERNOULLI else "chance"
        return codes.astype(float), f"the {measure} that {name} is {labels[1]}"
    if family == BERNOULLI or kind == coding.CATEGORY:
        wanted = "two values" if family == BERNOULLI else "numbers or two labels"
        shown = ", ".join(map(str, labels[:4])) + ", ..." * (len(labels) > 4)
        raise InputError(
            f"The outcome {name!r} must hold {wanted}, and it has {len(labels):,} values "
            f"({shown}): recode it, and leave empty those that are missing."
        )
    return coding.as_numbers(values.rename(name), kind), name


def _meaning(reader: Reader, chosen: Sequence[int], quantity: str) -> Iterator[str]:
    if not reader.sums_to_one:
        yield f"A topic's slope is the change in {quantity} as its unit goes from off to on."
        return
    rest = [k for k in range(reader.record.model.topics) if k not in chosen]
    against = listed(rest) if len(rest) <= len(chosen) else "the topics that are not named"
    yield (
        f"A topic's slope is the change in {quantity} as its proportion goes from 0 to 1 at the "
        f"expense of {against}: a tenth of it is for ten percentage points."
    )
    yield "The noise in a short document's proportions, which flattens slopes, is allowed for."


def _missing(values: pd.Series, name: str) -> Iterator[str]:
    if missing := int(values.isna().sum()):
        yield f"{missing:,} documents have no {name}, and are left out."
