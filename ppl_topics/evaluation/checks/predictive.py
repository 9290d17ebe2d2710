"""The result of a predictive check: which statistics of the corpus the model does not reproduce."""

import html
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from ppl_topics.evaluation.checks.text_statistics import SCALARS

BAND = (0.05, 0.95)
_FALSE_ALARMS = 0.01  # the chance of any flag in a table, for text that the model made
_SKEWED = ("mean_length", "long_documents")  # under a prior, they span orders of magnitude
_COUNTS = ("words_used", "long_documents")  # a difference of one is never far
_ONLY_IF_LARGE = ("frequency_error",)  # training documents are closer to the fit than new ones
_COLUMNS = ["observed", "expected", "lower", "upper", "p_value", "flagged"]
_ADVICE = {
    "lengths": (
        "Lengths matter little to the topics. If scale is fixed, let it be learned. Documents that "
        "were cut or chosen by length suit lda, which takes lengths as given."
    ),
    "burstiness": (
        "Where words repeat more than the model allows, its intervals are too narrow: fit "
        "again with bursty=True, which lda, pfa, nb_ftm and dpfa take."
    ),
    "co-occurrence": "Where words co-occur more than the model allows, more topics may help.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """Statistics of the documents beside those of corpora simulated from the model.

    Attributes:
        idata: The groups `observed_data` and `posterior_predictive` or `prior_predictive`.
        summary: A row for each statistic. `docs/comparing.md` explains the columns.
        topics: The same for the co-occurrence of each topic's top words.
    """

    idata: xr.DataTree
    _unpredicted: dict[str, np.ndarray] = field(default_factory=dict)  # as they were observed
    _notes: tuple[str, ...] = ()
    _names: pd.Series | None = None
    _bursty: bool = False  # whether the model already lets words repeat
    # Each statistic's mean in corpora from the topics without their smoothing.
    _unsmoothed: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def kind(self) -> str:
        """Either "prior" or "posterior"."""
        return "prior" if "prior_predictive" in self.idata.children else "posterior"

    def values(self, name: str) -> tuple[np.ndarray, np.ndarray | None]:
        """The numbers behind one statistic.

        Args:
            name: A row of `summary`, or a variable of `idata["observed_data"]`.

        Returns:
            Its value in the documents; and an array with its value in each simulated corpus, or
            None if the model does not predict it.

        Example:
            >>> observed, simulated = fit.check().values("burstiness")
        """
        data, simulated = self.idata["observed_data"], self.idata[f"{self.kind}_predictive"]
        if name not in simulated:
            return np.asarray(self._unpredicted.get(name, np.nan), float), None
        observed = np.asarray(data[name]).reshape(() if name in SCALARS else -1)
        return observed, np.asarray(simulated[name]).reshape(-1, *observed.shape)

    @cached_property
    def summary(self) -> pd.DataFrame:
        found = {name: self.values(name) for name in SCALARS}
        replicated = pd.DataFrame({name: x for name, (_, x) in found.items() if x is not None})
        observed = pd.Series({name: float(x) for name, (x, _) in found.items()})
        unsmoothed = np.array([self._unsmoothed.get(name, np.nan) for name in replicated])
        tested = _tested(observed[replicated.columns], replicated.to_numpy(), unsmoothed)
        table = pd.DataFrame(SCALARS.values(), pd.Index(SCALARS, name="statistic")).join(tested)
        table["observed"], table["applies"] = observed, table.index.isin(tested.index)
        table["flagged"] = table.index.isin(tested.index[tested["flagged"]])
        return table[["check", *_COLUMNS[:-1], "applies", "flagged", "meaning"]]

    @cached_property
    def topics(self) -> pd.DataFrame:
        observed, replicated = self.values("topic_npmi")
        if self._names is None or replicated is None:
            return pd.DataFrame(index=pd.Index([], name="topic"), columns=["name", *_COLUMNS])
        unsmoothed = self._unsmoothed.get("topic_npmi", np.array(np.nan))
        tested = _tested(pd.Series(observed, self._names.index), replicated, unsmoothed)
        return self._names.to_frame("name").join(tested)

    @property
    def notes(self) -> tuple[str, ...]:
        """What does not apply, and what is approximate."""
        skipped = []
        if not self.summary.at["mean_length", "applies"]:
            skipped.append("This model takes the lengths as given, so they are not checked.")
        if not self.summary.at["words_used", "applies"]:
            skipped.append(
                "The vocabulary may have been chosen from the documents, so how much of it they "
                "use is not checked."
            )
        if self.kind == "prior":
            skipped.append("A prior favours no word, so it has no topics or frequencies to match.")
        return *skipped, *self._notes

    @property
    def conclusion(self) -> str:
        """What the model misses, in words."""
        flagged = self.summary[self.summary["flagged"]]
        subject = "The prior" if self.kind == "prior" else "The model"
        if flagged.empty:
            verb = "covers" if self.kind == "prior" else "reproduces"
            sentences = [f"{subject} {verb} all {self.summary['applies'].sum()} statistics."]
        else:
            misses = (
                f"{name} ({row['observed']:,.4g} observed, {row['expected']:,.4g} expected)"
                for name, row in flagged.iterrows()
            )
            sentences = [f"{subject} misses {'; '.join(misses)}."]
        if count := self.topics["flagged"].sum():
            sentences.append(
                f"In {count:,} of {len(self.topics):,} topics the top words do not co-occur as "
                "the model expects."
            )
        return " ".join([*sentences, self.advice]).rstrip()

    @property
    def advice(self) -> str:
        """What to try about the misses; empty if there is nothing to suggest."""
        if self.kind == "prior":
            return ""
        flagged = self.summary[self.summary["flagged"]]
        missed = set(flagged["check"]) - {"burstiness"}
        excess = (flagged["observed"] - flagged["expected"]).to_dict()
        if (
            not self._bursty
            and max(excess.get("burstiness", 0), -excess.get("distinct_words", 0)) > 0
        ):
            missed.add("burstiness")
        return " ".join(text for check, text in _ADVICE.items() if check in missed)

    def __repr__(self) -> str:
        table = self.summary[_COLUMNS].to_string(float_format="{:,.4g}".format)
        return "\n".join([self.conclusion, "", table, "", *self.notes]).rstrip()

    def _repr_html_(self) -> str:
        first, *notes = (f"<p>{html.escape(text)}</p>" for text in (self.conclusion, *self.notes))
        return "".join([first, self.summary.to_html(float_format="{:,.4g}".format), *notes])


def _tested(observed: pd.Series, replicated: np.ndarray, unsmoothed: np.ndarray) -> pd.DataFrame:
    """As much of a gap as the topics' smoothing may have made does not count towards a flag."""
    values, names = observed.to_numpy(), observed.index
    one_sided = names.isin(_ONLY_IF_LARGE)
    above, below = (replicated >= values).sum(0), (replicated <= values).sum(0)
    tail = np.where(one_sided, above, np.minimum(above, below))
    p_value = np.minimum(np.where(one_sided, 1, 2) * (tail + 1) / (len(replicated) + 1), 1)
    bands = np.quantile(replicated, (0.5, *BAND), axis=0)
    centre = replicated.mean(0)
    pull = np.nan_to_num(unsmoothed - centre)
    unexplained = values - np.clip(values - centre, np.minimum(pull, 0), np.maximum(pull, 0))
    columns = values, *bands, p_value, outlying(np.vstack([unexplained, replicated]), names)
    return pd.DataFrame(dict(zip(_COLUMNS, columns, strict=True)), names)


def outlying(values: np.ndarray, names: pd.Index) -> np.ndarray:
    """The statistics (columns) in which the first corpus (row) is more standard deviations from
    the mean than any other corpus is in any statistic.

    That befalls at most one of a set of exchangeable corpora, whatever the statistics' shapes and
    correlations: it is a permutation test of the largest score. Under 100 corpora cannot reach the
    level in that way, so Student's t sets a least distance too.
    """
    count, skewed = len(values), names.isin(_SKEWED)
    step = names.isin(_COUNTS) / np.where(skewed, 1 + np.median(values, axis=0), 1)
    values = np.log1p(values, out=values.astype(float), where=skewed)
    spread = np.maximum(values.std(0), step)
    scores = (values - values.mean(0)) / np.where(spread > 0, spread, np.inf)
    scores = np.where(names.isin(_ONLY_IF_LARGE), scores, np.abs(scores))
    t = special.stdtrit(count - 2, _FALSE_ALARMS / (2 * len(names)))
    least = np.sqrt((count - 1) * t**2 / (count - 2 + t**2))  # that t, as a score among all
    return scores[0] > max(scores[1:].max(), least)
