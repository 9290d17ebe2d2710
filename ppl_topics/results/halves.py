"""Half-samples: the fit made again on each half of several random splits of its documents.

Halves vary round the whole sample's estimate as that varies round the population's, so they give
any summary of the topics a sampling error.
"""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import xarray as xr

from ppl_topics.results.record import Record

GROUP = "half_samples"
# Beside the posterior's variables: the similarity of each topic in a short run that was made on the
# half from a random start, to that topic in the other half.
FRESH_SIMILARITY = "fresh_similarity"


@dataclass(frozen=True)
class Halves:
    means: dict[str, np.ndarray]  # (split, 2, ...) for each posterior variable, with the fit's ids
    fraction: float = 0.5  # of the corpus in one half; less if a large corpus was subsampled
    cluster: str | None = None  # the column whose values were kept together

    @property
    def df(self) -> int:
        """The degrees of freedom of `standard_error`."""
        return 2 * len(self.means["prevalence"]) - 1

    def deviations(self, values: np.ndarray) -> np.ndarray:
        """From a summary's (split, 2, ...) values, (half, ...) draws of its sampling error."""
        values = values.reshape(-1, *values.shape[2:]).astype(float)
        return (values - values.mean(0)) * np.sqrt(self.fraction / (1 - self.fraction))

    def standard_error(self, values: np.ndarray) -> np.ndarray:
        """The sampling error of a summary of the whole corpus, from its (split, 2, ...) values."""
        return self.deviations(values).std(0, ddof=1)

    @property
    def sites(self) -> dict[str, np.ndarray]:
        """The means of the model's own global sites."""
        return {n: x for n, x in self.means.items() if n not in ("prevalence", FRESH_SIMILARITY)}

    def as_draws(self) -> dict[str, np.ndarray]:
        """(half, ...) values of each site, which vary as fits to new samples would."""
        return {
            name: (values.mean((0, 1)) + self.deviations(values)).astype(np.float32)
            for name, values in self.sites.items()
        }


def dims_of(name: str, tree: xr.DataTree) -> tuple[Hashable, ...]:
    """Those of one half's values."""
    return ("topic",) if name == FRESH_SIMILARITY else tree["posterior"].variables[name].dims[2:]


def add_halves(tree: xr.DataTree, halves: Halves) -> None:
    means = {
        name: (("split", "half", *dims_of(name, tree)), values.astype(np.float32))
        for name, values in halves.means.items()
    }
    attrs = {"fraction": halves.fraction, "cluster": halves.cluster or ""}
    tree[GROUP] = xr.Dataset(means, {"topic": np.asarray(tree["posterior"]["topic"])}, attrs)


def read_halves(record: Record) -> Halves | None:
    """None for a method or a short run that has none."""
    groups = record.idata.children
    if GROUP not in groups:
        return None
    saved = groups[GROUP].to_dataset()
    return Halves(
        {str(name): values.to_numpy() for name, values in saved.items()},
        float(saved.attrs["fraction"]),
        str(saved.attrs["cluster"]) or None,
    )
