"""`fit-hosts`: one host's part in a fit over several devices or hosts."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import ppl_topics as pt
from ppl_topics.cli import results, terminal
from ppl_topics.cli.options import AsJson, Overwrite
from ppl_topics.cli.paths import check_fit_output, save_fit


def fit_hosts(
    store: Annotated[Path, Argument(metavar="STORE", help="From: ppl-topics corpus FILE --out.")],
    spec: Annotated[Path, Option(help="A TOML configuration of the model and the run.")],
    out: Annotated[Path, Option(metavar="FIT.nc", help="Where host 0 saves the fit.")],
    coordinator: Annotated[str | None, Option(metavar="ADDRESS:PORT", help="On host 0.")] = None,
    hosts: Annotated[int | None, Option(min=1, help="The number of processes.")] = None,
    host: Annotated[int | None, Option(min=0, help="This one's number, from 0.")] = None,
    slurm: Annotated[bool, Option("--slurm", help="Take those three from srun.")] = False,
    checkpoint: Annotated[
        Path | None, Option(metavar="FOLDER", help="Save progress here, and resume from it.")
    ] = None,
    progress: Annotated[bool, Option(help="Show a progress bar on host 0.")] = True,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Fit on several devices or hosts. Run it once on each host."""
    import jax

    from ppl_topics.api.specs import read_spec
    from ppl_topics.distributed.hosts import together
    from ppl_topics.families.registry import from_settings

    if slurm or (coordinator, hosts, host) != (None, None, None):
        pt.distributed.connect(coordinator, hosts, host)
    with together():
        if jax.process_index() == 0:
            check_fit_output(out, overwrite=overwrite, inputs=[store, spec, checkpoint])
        corpus, (settings, arguments) = pt.CorpusStore(store), read_spec(spec)
        model = from_settings(settings)
    terminal.tell(
        f"Host {jax.process_index()} of {jax.process_count()}: {len(corpus):,} documents over "
        f"{jax.device_count()} devices."
    )
    fit = _fit(model, corpus, **arguments | {"checkpoint": checkpoint, "progress_bar": progress})
    if fit is None:
        return
    save_fit(fit, out, overwrite=overwrite)
    if as_json:
        terminal.show_json(results.fit_summary(fit, out))
    else:
        terminal.show(*results.topic_lines(fit))


def _fit(*arguments: Any, **options: Any) -> "pt.Fit | None":
    try:
        return pt.distributed.fit(*arguments, **options)
    except pt.distributed.HostError as error:
        terminal.tell(f"Error: {error}")
        raise Exit(1) from error
