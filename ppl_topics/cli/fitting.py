"""`fit` and `extend`: from a file of documents to a saved fit, and on from there."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import ppl_topics as pt
from ppl_topics.cli import results, terminal
from ppl_topics.cli.options import AsJson, File, FitFile, LogCounts, Overwrite, with_reader_options
from ppl_topics.cli.paths import announce, check_fit_output, check_output, open_store, save_fit
from ppl_topics.errors import InputError

Until = Annotated[str | None, Option(metavar="stable|converged", help="Go on until that verdict.")]
Checkpoint = Annotated[Path | None, Option(help="Save progress here; resume if it exists.")]
MaxSeconds = Annotated[float | None, Option(help="The time allowed; with --until, by default 600.")]


@with_reader_options(counts_words=True)
def fit(
    file: File,
    out: Annotated[Path, Option(metavar="FIT.nc", help="Where to save the fit.")],
    spec: Annotated[Path | None, Option(help="A TOML configuration. Flags override it.")] = None,
    model: Annotated[str | None, Option(help="Such as lda or rsm; by default dpfa.")] = None,
    topics: Annotated[int | None, Option(min=1, help="The number of topics.")] = None,
    layers: Annotated[str | None, Option(help="Sizes, as in 128-64-32, or branching.")] = None,
    prior: Annotated[str | None, Option(help="DPFA's prior: sbn or rbm.")] = None,
    prevalence: Annotated[
        str | None, Option(metavar="FORMULA", help='Covariates, as in "party + bs(year, df=4)".')
    ] = None,
    keywords: Annotated[
        list[str] | None,
        Option(metavar="NAME=WORD,WORD", help="A topic that you name and seed. Repeat for more."),
    ] = None,
    bursty: Annotated[bool | None, Option(help="Model words that repeat in a document.")] = None,
    method: Annotated[str | None, Option(help="gibbs, sgnht, bcdf; tempered, cd; svb.")] = None,
    chains: Annotated[int | None, Option(min=1, help="The number of chains.")] = None,
    warmup: Annotated[int | None, Option(min=0, help="Steps to discard.")] = None,
    samples: Annotated[int | None, Option(min=1, help="Steps after warm-up.")] = None,
    thinning: Annotated[int | None, Option(min=1, help="Keep one step in this many.")] = None,
    seed: Annotated[int | None, Option(min=0, help="Fixes the result; by default 0.")] = None,
    start: Annotated[
        str | None, Option(help="consensus (the default for Gibbs) or independent.")
    ] = None,
    cluster: Annotated[
        str | None, Option(metavar="COLUMN", help="What was sampled; by default, documents.")
    ] = None,
    half_samples: Annotated[
        int | None, Option(min=0, help="Splits for intervals on a new sample; by default up to 8.")
    ] = None,
    until: Until = None,
    max_seconds: MaxSeconds = None,
    batch_size: Annotated[int | None, Option(min=1, help="Documents in a minibatch.")] = None,
    checkpoint: Checkpoint = None,
    log_counts: LogCounts = False,
    keep_text: Annotated[
        bool, Option("--keep-text/--no-text", help="Whether the saved fit holds the texts.")
    ] = True,
    progress: Annotated[bool, Option(help="Show a progress bar.")] = True,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    *,
    reader: dict[str, Any],
) -> None:
    """Fit a topic model and save it. Ctrl-C after warm-up saves the draws so far."""
    from ppl_topics.families.registry import from_settings

    inputs = [file, spec, *reader.values()]
    check_fit_output(out, overwrite=overwrite, inputs=[*inputs, checkpoint])
    if checkpoint:
        check_output(checkpoint, overwrite=True, inputs=inputs)
    settings, arguments = configuration(spec, model)
    settings |= given_flags(
        prevalence=prevalence, keywords=keywords and _seeds(keywords), bursty=bursty
    )
    program = from_settings(with_size(settings | given_flags(prior=prior), topics, layers))
    arguments |= given_flags(
        method=method, num_chains=chains, num_warmup=warmup, num_samples=samples
    )
    arguments |= given_flags(
        thinning=thinning, seed=seed, batch_size=batch_size, checkpoint=checkpoint
    )
    arguments |= given_flags(start=start, until=until, max_seconds=max_seconds)
    arguments |= given_flags(cluster=cluster, half_samples=half_samples)

    corpus = training_documents(file, reader, log_counts=log_counts)
    terminal.tell(f"Fitting {len(corpus.vocabulary):,} words, {corpus.num_tokens:,} tokens.")
    arguments["progress_bar"] = progress
    result = pt.fit(program, corpus, **arguments)
    result = result if keep_text else result.without("text")
    _save_and_show(result, out, overwrite=overwrite, as_json=as_json)


def extend(
    fit_file: FitFile,
    out: Annotated[Path, Option(metavar="FIT.nc", help="Where to save the longer fit.")],
    samples: Annotated[
        int | None, Option(min=1, help="More sweeps to sample; by default as many again.")
    ] = None,
    warmup: Annotated[
        int | None, Option(min=0, help="Discard the draws so far, and this many more sweeps.")
    ] = None,
    until: Until = None,
    max_seconds: MaxSeconds = None,
    checkpoint: Checkpoint = None,
    progress: Annotated[bool, Option(help="Show a progress bar.")] = True,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Run a saved Gibbs fit further. Its topics keep their numbers and names."""
    check_fit_output(out, overwrite=overwrite, inputs=[checkpoint])  # it may replace `fit_file`
    if checkpoint:
        check_output(checkpoint, overwrite=True, inputs=[fit_file])
    controls = given_flags(until=until, max_seconds=max_seconds, checkpoint=checkpoint)
    result = pt.load(fit_file).extend(samples, num_warmup=warmup, progress_bar=progress, **controls)
    _save_and_show(result, out, overwrite=overwrite, as_json=as_json)


def _save_and_show(result: "pt.Fit", out: Path, *, overwrite: bool, as_json: bool) -> None:
    save_fit(result, out, overwrite=overwrite)
    if (verdict := result.idata.attrs.get("stopped_by")) in ("stable", "converged"):
        terminal.tell(f"The checks pass: the verdict is {verdict}.")
    if as_json:
        terminal.show_json(results.fit_summary(result, out))
    else:
        terminal.show(*results.topic_lines(result))


def training_documents(
    file: Path, reader: dict[str, Any], *, log_counts: bool
) -> "pt.Corpus | pt.CorpusStore":
    if store := open_store(file, reader):
        if log_counts and not (store.text_settings and store.text_settings.log_counts):
            raise InputError(
                f"A store's counts are fixed when it is made: first run ppl-topics corpus {file} "
                "--log-counts --out NEW.h5ad."
            )
        return store
    corpus = pt.read_corpus(file, **reader)
    announce(file, len(corpus), corpus.reading)
    return corpus.log_counts() if log_counts else corpus


def given_flags(**flags: Any) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


def _seeds(flags: list[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for flag in flags:
        name, _, listed = flag.partition("=")
        words = [word.strip() for word in listed.split(",") if word.strip()]
        if not name.strip() or not words or "=" in listed:
            raise InputError(
                f"Give --keywords once for each topic, as in health=doctor,hospital, not {flag!r}."
            )
        found.setdefault(name.strip(), []).extend(words)
    return found


def configuration(spec: Path | None, model: str | None) -> tuple[dict[str, Any], dict[str, Any]]:
    if spec is None:
        return {"name": (model or "dpfa").lower()}, {}
    if model is not None:
        raise InputError("A spec names its own model: give --spec or --model, not both.")
    from ppl_topics.api.specs import read_spec

    return read_spec(spec)


def with_size(settings: dict[str, Any], topics: int | None, layers: str | None) -> dict[str, Any]:
    from ppl_topics.families.registry import constructor_of, with_topics

    if layers is None:
        return settings if topics is None else with_topics(settings, topics)
    if topics is not None:
        raise InputError("The first of --layers is the number of topics: leave out --topics.")
    if not re.fullmatch(r"[0-9]{1,9}([-,x ]+[0-9]{1,9})*", layers):
        raise InputError(f"--layers must be sizes such as 128-64-32, not {layers!r}.")
    sizes = [int(size) for size in re.findall("[0-9]+", layers)]
    argument = constructor_of(settings).sizes
    if argument != "topics":
        return settings | {argument: sizes}
    return with_topics(settings, sizes[0]) if len(sizes) == 1 else settings | {"layers": sizes}
