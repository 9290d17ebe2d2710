"""A paragraph for a paper's methods section, with its references."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ppl_topics.evaluation.effects.result import Effects
from ppl_topics.evaluation.prediction.comparison import Comparison
from ppl_topics.evaluation.prediction.held_out import WHOLE_DOCUMENT
from ppl_topics.evaluation.topics.support import MIN_SUPPORT, SAME
from ppl_topics.families.registry import family_of
from ppl_topics.reporting.pages import recipe, wording
from ppl_topics.reporting.pages.findings import PROBABILITY, Findings
from ppl_topics.results.halves import read_halves
from ppl_topics.results.record import Record, explored_runs

# A paragraph's references are those whose keys it contains.
_REFERENCES = {
    "Bell and McCaffrey 2002": "Bell, R. M. and McCaffrey, D. F. (2002). Bias reduction in "
    "standard errors for linear regression with multi-stage samples. Survey Methodology, 28.",
    "Blei et al. 2003": "Blei, D. M., Ng, A. Y. and Jordan, M. I. (2003). Latent Dirichlet "
    "allocation. Journal of Machine Learning Research, 3.",
    "Ding et al. 2014": "Ding, N., Fang, Y., Babbush, R., Chen, C., Skeel, R. D. and Neven, H. "
    "(2014). Bayesian sampling using stochastic gradient thermostats. Advances in Neural "
    "Information Processing Systems, 27.",
    "Doyle and Elkan 2009": "Doyle, G. and Elkan, C. (2009). Accounting for burstiness in topic "
    "models. International Conference on Machine Learning.",
    "Gan et al. 2015": "Gan, Z., Chen, C., Henao, R., Carlson, D. and Carin, L. (2015). Scalable "
    "deep Poisson factor analysis for topic modeling. International Conference on Machine "
    "Learning.",
    "Guhaniyogi et al. 2018": "Guhaniyogi, R., Qamar, S. and Dunson, D. B. (2018). Bayesian "
    "conditional density filtering. Journal of Computational and Graphical Statistics, 27.",
    "Hinton 2002": "Hinton, G. E. (2002). Training products of experts by minimizing contrastive "
    "divergence. Neural Computation, 14.",
    "Hoffman and Gelman 2014": "Hoffman, M. D. and Gelman, A. (2014). The No-U-Turn sampler: "
    "adaptively setting path lengths in Hamiltonian Monte Carlo. Journal of Machine Learning "
    "Research, 15.",
    "Hoffman et al. 2013": "Hoffman, M. D., Blei, D. M., Wang, C. and Paisley, J. (2013). "
    "Stochastic variational inference. Journal of Machine Learning Research, 14.",
    "Martin et al. 2026": "Martin, O. A., Abril-Pla, O., Deklerk, J., Axen, S. D., Carroll, C., "
    "Hartikainen, A. and Vehtari, A. (2026). ArviZ: a modular and flexible library for "
    "exploratory analysis of Bayesian models. Journal of Open Source Software, 11, 9889.",
    "Mimno and McCallum 2008": "Mimno, D. and McCallum, A. (2008). Topic models conditioned on "
    "arbitrary features with Dirichlet-multinomial regression. Uncertainty in Artificial "
    "Intelligence.",
    "Paisley et al. 2015": "Paisley, J., Wang, C., Blei, D. M. and Jordan, M. I. (2015). Nested "
    "hierarchical Dirichlet processes. IEEE Transactions on Pattern Analysis and Machine "
    "Intelligence, 37.",
    "Phan et al. 2019": "Phan, D., Pradhan, N. and Jankowiak, M. (2019). Composable effects for "
    "flexible and accelerated probabilistic programming in NumPyro. arXiv:1912.11554.",
    "Salakhutdinov and Hinton 2009": "Salakhutdinov, R. and Hinton, G. E. (2009). Replicated "
    "softmax: an undirected topic model. Advances in Neural Information Processing Systems, 22.",
    "Vehtari et al. 2021": "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B. and Bürkner, "
    "P.-C. (2021). Rank-normalization, folding, and localization: an improved R-hat for assessing "
    "convergence of MCMC. Bayesian Analysis, 16.",
    "Zhou and Carin 2015": "Zhou, M. and Carin, L. (2015). Negative binomial process count and "
    "mixture modeling. IEEE Transactions on Pattern Analysis and Machine Intelligence, 37.",
    "Zhou et al. 2012": "Zhou, M., Hannah, L. A., Dunson, D. B. and Carin, L. (2012). "
    "Beta-negative binomial process and Poisson factor analysis. Artificial Intelligence and "
    "Statistics.",
}
_MODELS = {
    "dpfa": "deep Poisson factor analysis (Gan et al. 2015)",
    "gated": "Poisson factor analysis (Zhou et al. 2012) under a custom prior",
    "lda": "latent Dirichlet allocation (Blei et al. 2003)",
    "nb_ftm": "the negative binomial focused topic model (Zhou and Carin 2015)",
    "nhdp": "the nested hierarchical Dirichlet process (Paisley et al. 2015)",
    "pfa": "Poisson factor analysis (Zhou et al. 2012)",
    "rsm": "the Replicated Softmax (Salakhutdinov and Hinton 2009)",
}
_METHODS = {
    "bcdf": "Bayesian conditional density filtering (Guhaniyogi et al. 2018)",
    "cd": "contrastive divergence (Hinton 2002)",
    "gibbs": "Gibbs sampling",
    "sgnht": "stochastic gradient thermostats (Ding et al. 2014)",
    "svb": "stochastic variational inference (Hoffman et al. 2013)",
    "tempered": "stochastic maximum likelihood with tempered chains",
}
_TOLD_IN_WORDS = {
    *("name", "topics"),
    *("method", "num_chains", "num_warmup", "num_samples", "thinning", "seed", "start"),
    *("cluster", "half_samples"),
}
_EVENTS = {
    "extended": "extended from its draws at step {}",
    "lengthened": "lengthened at step {} for want of the verdict that was asked for",
    "restarted": "taken to have warmed up at step {}",
    "resumed": "resumed from a checkpoint at step {}",
    "interrupt": "interrupted at step {}",
    "max_seconds": "stopped by a time limit at step {}",
    "converged": "stopped at step {} on the verdict “converged”",
    "stable": "stopped at step {} on the verdict “stable”",
}
_LIBRARIES = {
    "ppl-topics": "ppl-topics {}",
    "numpyro": "NumPyro {} (Phan et al. 2019)",
    "jax": "JAX {}",
    "arviz": "ArviZ {} (Martin et al. 2026)",
}


class Methods(NamedTuple):
    paragraph: str
    references: list[str]


def describe(record: Record, found: Findings) -> Methods:
    return _cited(
        f"The corpus had {recipe.corpus_size(record)}.",
        f"The text was prepared as follows: {'; '.join(recipe.counting(record))}.",
        f"We fitted {_model(record)}.",
        *record.model.description(),
        *_fitting(record),
        *_assessment(record, found),
        *_software(record),
    )


def describe_comparison(comparison: Comparison, fits: Mapping[str, Record]) -> Methods:
    scored = (
        "all of its words"
        if comparison.measure == WHOLE_DOCUMENT
        else "some of its words, given the others (document completion)"
    )
    each = (
        [f"“{name}” was {_model(fit)}.", *fit.model.description(), *_fitting(fit)]
        for name, fit in fits.items()
    )
    return _cited(
        f"We compared {_counted(len(comparison), 'model')} on "
        f"{_counted(len(comparison.tokens), 'test document')}, scoring each document by the log "
        f"probability of {scored}: {comparison.tokens.sum():,} tokens in all.",
        "A model was called clearly worse if it fell more than two standard errors below the best. "
        f"The errors were paired over {comparison.sampled}, and included the variation between "
        "chains.",
        *(sentence for sentences in each for sentence in sentences),
        *dict.fromkeys(sentence for fit in fits.values() for sentence in _software(fit)),
    )


def method_name(record: Record) -> str:
    code = record.settings["method"]
    return _METHODS.get(code, code).partition(" (")[0]


def _cited(*sentences: str) -> Methods:
    paragraph = " ".join(filter(None, sentences))
    return Methods(paragraph, [full for key, full in _REFERENCES.items() if key in paragraph])


def _model(record: Record) -> str:
    told = record.model.option_settings()
    settings = {name: x for name, x in recipe.model_settings(record).items() if name not in told}
    name = _MODELS.get(settings["name"], f"the model “{recipe.model_name(record)}”")
    topics = _counted(record.idata["posterior"].sizes["topic"], "topic")
    return f"{name} with {topics}{_other_settings(settings)}"


def _other_settings(settings: Mapping[str, Any]) -> str:
    others = [f"{name} = {x}" for name, x in settings.items() if name not in _TOLD_IN_WORDS]
    listed = re.sub(r"\d+\.\d{7,}", lambda number: f"{float(number[0]):.4g}", ", ".join(others))
    return f" (in the software's terms: {listed})" if others else ""


def _fitting(record: Record) -> Iterator[str]:
    settings, sizes = record.settings, record.idata["posterior"].sizes
    warmup = record.idata["step_stats"]["warmup"].to_numpy().astype(bool)
    steps = int(record.idata.attrs.get("steps_taken", len(warmup)))
    method = _METHODS.get(settings["method"], f"the method “{settings['method']}”")
    method += _other_settings(settings)
    run = f"{_counted(sizes['chain'], 'chain')} of {steps:,} steps, with seed {settings['seed']}"
    if record.point_estimate:
        yield f"It was estimated by {method}, in {run}."
    else:
        yield (
            f"We used {method}, in {run}; discarded the first {warmup.sum():,} steps as warm-up; "
            f"and kept {_counted(sizes['draw'], 'draw')} from each chain."
        )
    if runs := explored_runs(record):
        yield f"The chains started from the consensus of {runs} short fits."
    yield from _departures(recipe.history(record))
    yield re.sub("^A ", "The result is a ", record.approximation)


def _departures(history: list[dict[str, Any]]) -> Iterator[str]:
    named = [(x.get("by", x["event"]), x["step"]) for x in history]
    if told := [_EVENTS[name].format(f"{step:,}") for name, step in named if name in _EVENTS]:
        yield f"The run was {_listed(told)}."
    if updates := sum(name == "updated" for name, _ in named):
        yield (
            f"The documents came in {updates + 1:,} stages, and those steps and draws are the last "
            "stage's."
        )


def _assessment(record: Record, found: Findings) -> Iterator[str]:
    summary = found.diagnosis.summary
    if summary["r_hat"].notna().any():
        yield (
            "Among quantities that do not depend on the topics' order, the largest R-hat was "
            f"{summary['r_hat'].max():.2f} and the smallest bulk effective sample size was "
            f"{summary['ess_bulk'].min():,.0f} (Vehtari et al. 2021)."
        )
    topics = found.diagnosis.topics.query("status != 'unused'")
    if topics["r_hat"].notna().any():
        lacking = (topics["chains"] < record.idata["posterior"].sizes["chain"]).sum()
        yield (
            f"The largest R-hat of a topic, among the chains that found it, was "
            f"{topics['r_hat'].max():.2f}"
            + f", and some chain lacked {lacking:,} of the topics" * bool(lacking)
            + "."
        )
    verdict = found.diagnosis.verdict
    meaning = ": the chains had not converged, but their error was small beside the sampling error"
    yield f"The software's verdict was “{verdict}”{meaning * (verdict == 'stable')}."
    yield from _intervals(record, found)
    if not isinstance(found.check, str):
        table = found.check.summary
        missed = [wording.name(code) for code in table.index[table["flagged"]]]
        yield (
            f"Predictive checks flagged {len(missed) or 'none'} of {table['applies'].sum()} "
            f"statistics{': ' if missed else ''}{_listed(missed)}."
        )
    yield from _comparisons(record, found)


def _intervals(record: Record, found: Findings) -> Iterator[str]:
    marked = f"{found.topics['reproducible'].sum():,} of the {len(found.topics):,} topics"
    if halves := read_halves(record):
        units = f"the values of {halves.cluster}" if halves.cluster else "the documents"
        parts = "halves" if halves.fraction == 0.5 else f"samples of {halves.fraction:.0%}"
        yield (
            f"To measure sampling error, {units} were split at random "
            f"{_counted(len(halves.means['prevalence']), 'time')} into two {parts}, and a short "
            f"chain was run on each. The topics' {PROBABILITY:.0%} intervals are for the "
            f"population: they use Student's t with {halves.df} degrees of freedom, the spread of "
            f"these half-samples, and the error between chains. {marked} had an estimated chance "
            f"of at least {MIN_SUPPORT} of recurring in a new sample, at a similarity of {SAME}."
        )
        return
    if found.topics["lower"].notna().any():
        given = ", given the topics at the start" * bool(explored_runs(record))
        yield (
            f"The topics' intervals are equal-tailed {PROBABILITY:.0%} credible intervals for "
            f"these documents{given}, and do not allow for a new sample."
        )
    if found.topics["support"].notna().any():
        yield f"{marked} were found by at least {MIN_SUPPORT:.0%} of other runs on these documents."


def _comparisons(record: Record, found: Findings) -> Iterator[str]:
    asked, halves = found.options["groups"], read_halves(record)
    topics = "the half-samples' spread" if halves else "the spread of the draws"
    more = "" if record.point_estimate else f", and add {topics}"
    designs = [f"{x.by} in groups{_clustered(x)}" for x in found.groups]
    designs += [f"the formula {x.formula}{_clustered(x)}" for x in [found.effects] if x]
    if designs:
        if family_of(record.model).topics.sums_to_one:
            source = ", averaging over the half-samples' topics" * bool(halves)
            yield f"Documents' topic proportions were estimated without shrinkage{source}."
        yield (
            f"The proportions were regressed by least squares on {_listed(designs)}. Those "
            "intervals use Student's t with a sandwich variance (Bell and McCaffrey 2002)"
            f"{more}."
        )
        if found.groups and asked["sample"]:
            yield f"Groups were compared in a sample of about {asked['sample']:,} documents."
    if regression := found.regression:
        kind = "logistic" if found.options["regress"]["family"] == "bernoulli" else "linear"
        yield (
            f"A {kind} regression of {regression.outcome} on {regression.formula}"
            f"{_clustered(regression)} allowed for the noise in the proportions by regression "
            f"calibration. Its intervals use a jackknife{more}."
        )
    if asked["weights"]:
        yield f"These regressions weighted the documents by {asked['weights']}."


def _clustered(result: Effects) -> str:
    return f" (clustered by {result.cluster})" if result.cluster else ""


def _software(record: Record) -> Iterator[str]:
    versions = recipe.versions(record)
    if used := [form.format(versions[x]) for x, form in _LIBRARIES.items() if x in versions]:
        yield f"The software was {_listed(used)}."


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
