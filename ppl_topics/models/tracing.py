"""Reads shapes and hyperparameters from a program's trace, and compares two traces."""

import zlib
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import jax
import numpy as np
import numpyro.distributions as dist
from jax.experimental.sparse import BCOO
from numpyro import handlers
from numpyro.distributions import constraints

from ppl_topics.errors import InputError
from ppl_topics.models.hyperparameters import PRIOR_PARAMETERS, Pair


def refuse(name: str, problem: str) -> NoReturn:
    raise InputError(
        f"The topic-model kernels cannot sample this program: site {name!r} {problem}. See "
        "models/priors.md for what can be changed, or use a general NumPyro kernel."
    )


def unwrap(distribution: Any) -> Any:
    while isinstance(distribution, dist.Independent | dist.ExpandedDistribution):
        distribution = distribution.base_dist
    return distribution


def probe_value(probe: int, site: dict[str, Any]) -> Any:
    """An arbitrary value in the site's support: the same for the same probe, name and shape."""
    if site["type"] != "sample" or site["value"] is not None:
        return None
    noise = np.random.default_rng([probe, zlib.crc32(site["name"].encode())])
    value = noise.uniform(0.1, 0.9, site["fn"].shape()).astype(np.float32)
    support = unwrap(site["fn"]).support
    if support is constraints.simplex:
        return value / value.sum(-1, keepdims=True)
    return (value > 0.5).astype(np.int32) if support.is_discrete else value


def _same(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, BCOO) or isinstance(theirs, BCOO):
        if type(ours) is not type(theirs) or ours.nse != theirs.nse:
            return False
        return np.array_equal(ours.data, theirs.data) and np.array_equal(
            ours.indices, theirs.indices
        )
    return bool(np.allclose(ours, theirs, rtol=1e-5, atol=0))


def difference(site: dict[str, Any], expected: dict[str, Any]) -> str | None:
    if site["type"] != expected["type"]:
        return f"is a {site['type']} site"
    if site["type"] != "sample":
        return None if _same(expected["value"], site["value"]) else "has its value replaced"
    ours, theirs = unwrap(expected["fn"]), unwrap(site["fn"])
    if type(ours) is not type(theirs):
        return f"has a {type(theirs).__name__} distribution in place of {type(ours).__name__}"
    if site["fn"].shape() != expected["fn"].shape():
        return f"has shape {site['fn'].shape()} in place of {expected['fn'].shape()}"
    if site["is_observed"] != expected["is_observed"]:
        return "is observed" if site["is_observed"] else "is not observed"
    if site["scale"] is not None and not _same(1, site["scale"]):
        return "is scaled"
    if not _same(expected["value"], site["value"]):
        return "has its value replaced"
    for parameter in ours.arg_constraints:
        if not _same(getattr(ours, parameter), getattr(theirs, parameter)):
            return f"has a different {parameter}"
    return None


class Sites:
    """A program's trace, with every latent site set to an arbitrary value."""

    def __init__(
        self,
        program: Callable[..., Any],
        corpus: Any,
        probe: int,
        value_of: Callable[[int, dict[str, Any]], Any] = probe_value,
    ) -> None:
        self._latent: set[str] = set()

        def probing(site: dict[str, Any]) -> Any:
            if (value := value_of(probe, site)) is not None:
                self._latent.add(site["name"])
            return value

        probed = handlers.substitute(program, substitute_fn=probing)
        with handlers.block(), jax.ensure_compile_time_eval():
            trace = handlers.trace(handlers.seed(probed, 0)).get_trace(corpus)
        self._sites = {name: site for name, site in trace.items() if site["type"] != "plate"}

    def __contains__(self, name: str) -> bool:
        return name in self._sites

    def __iter__(self) -> Iterator[str]:
        return iter(self._sites)

    def __getitem__(self, name: str) -> dict[str, Any]:
        if self.site(name)["type"] != "sample":
            refuse(name, f"is a {self._sites[name]['type']} site")
        return self._sites[name]

    def site(self, name: str) -> dict[str, Any]:
        """Of any type."""
        if name not in self._sites:
            refuse(name, "is missing")
        return self._sites[name]

    def value(self, name: str) -> Any:
        return self.site(name)["value"]

    def is_sample(self, name: str) -> bool:
        return self.site(name)["type"] == "sample"

    def is_latent(self, name: str) -> bool:
        return name in self._latent and name in self._sites

    def distribution(self, name: str) -> Any:
        return unwrap(self[name]["fn"])

    def size(self, name: str) -> int:
        """The length of the site's last axis."""
        return (self[name]["fn"].shape() or (1,))[-1]

    def constant(self, name: str, family: type, parameter: str) -> float:
        """A parameter's first element. `require_same` finds out if the others differ."""
        distribution = self.distribution(name)
        if type(distribution) is not family:
            found = type(distribution).__name__
            refuse(name, f"has a {found} distribution in place of {family.__name__}")
        return tidy(np.asarray(getattr(distribution, parameter)).flat[0])

    def prior(self, name: str, family: type) -> Pair:
        first, second = PRIOR_PARAMETERS[family]
        return self.constant(name, family, first), self.constant(name, family, second)

    def require_same(self, expected: "Sites") -> None:
        for name, site in self._sites.items():
            wanted = expected._sites.get(name)
            problem = difference(site, wanted) if wanted else "is not part of the model"
            if problem:
                refuse(name, problem)
        for name in expected._sites.keys() - self._sites.keys():
            refuse(name, "is missing")


def tidy(value: Any) -> float:
    """Undo float32 rounding, so that 0.05 reads back as 0.05."""
    return float(f"{float(value):.7g}")
