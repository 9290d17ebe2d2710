"""Half-samples: the fit made again on each half of several random splits of its documents.

Halves vary round the whole sample's estimate as that varies round the population's, so they give
any summary of the topics a sampling error.
"""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from ppl_topics.results.record import Record

GROUP = "half_samples"
MEMBERS = "half_members"  # apart, because it is about single documents


@dataclass(frozen=True)
class Halves:
    means: dict[str, np.ndarray]  # (split, 2, ...) for each posterior variable, with the fit's ids
    member: np.ndarray | None  # (split, document): 0 or 1, and -1 for a document in neither half
    fraction: float = 0.5  # of the corpus in one half; less if a large corpus was subsampled
    cluster: str | None = None  # the column whose values were kept together

    @property
    def df(self) -> int:
        """The degrees of freedom of `standard_error`. A split's halves mirror each other."""
        return len(self.means["prevalence"])

    def deviations(self, values: np.ndarray) -> np.ndarray:
        """From a summary's (split, 2, ...) values, (half, ...) draws of its sampling error."""
        values = values.reshape(-1, *values.shape[2:]).astype(float)
        return (values - values.mean(0)) * np.sqrt(self.fraction / (1 - self.fraction))

    def standard_error(self, values: np.ndarray) -> np.ndarray:
        """The sampling error of a summary of the whole corpus, from its (split, 2, ...) values."""
        return self.deviations(values).std(0, ddof=1)

    def as_draws(self) -> dict[str, np.ndarray]:
        """(half, ...) values of each variable, which vary as fits to new samples would."""
        return {
            name: (values.mean((0, 1)) + self.deviations(values)).astype(np.float32)
            for name, values in self.means.items()
        }


def add_halves(tree: xr.DataTree, halves: Halves) -> None:
    posterior = tree["posterior"]
    means = {
        name: (("split", "half", *posterior[name].dims[2:]), values.astype(np.float32))
        for name, values in halves.means.items()
    }
    attrs = {"fraction": halves.fraction, "cluster": halves.cluster or ""}
    tree[GROUP] = xr.Dataset(means, {"topic": np.asarray(posterior["topic"])}, attrs)
    if halves.member is not None:
        tree[MEMBERS] = xr.Dataset({"half": (("split", "document"), halves.member.astype(np.int8))})


def read_halves(record: Record) -> Halves | None:
    """None for a method or a short run that has none."""
    groups = record.idata.children
    if GROUP not in groups:
        return None
    saved = groups[GROUP].to_dataset()
    return Halves(
        {str(name): values.to_numpy() for name, values in saved.items()},
        np.asarray(groups[MEMBERS]["half"]) if MEMBERS in groups else None,
        float(saved.attrs["fraction"]),
        str(saved.attrs["cluster"]) or None,
    )
