"""One of the two processes of `test_two_hosts.py`: `python -m ... SCENE COORDINATOR HOST`.

Starting a process and compiling cost far more than these fits, so each does several things, and
notes what it saw in the working folder.
"""

import gc
import json
import os
import signal
import sys
import warnings
from pathlib import Path
from unittest import mock

import ppl_topics as pt
from ppl_topics.cli import main
from ppl_topics.distributed import checkpoints, team
from ppl_topics.families.registry import from_settings
from ppl_topics.fitting import starts

OPTIONS = {"bursty": True, "prevalence": "year", "keywords": {"first": ["a0", "a1"]}}
MODEL = {"name": "dpfa", "layers": [3, 2], **OPTIONS}
GIBBS = {"num_chains": 2, "num_warmup": 4, "num_samples": 6, "thinning": 2, "hold_gates": 1}
# Three rows for four devices: the last device has only padding.
SGNHT = GIBBS | {"method": "sgnht", "num_chains": 1, "batch_size": 3, "local_warmup": 2}
CONSENSUS = GIBBS | {"num_warmup": 130, "half_samples": 2}  # long enough to pay for exploring
COMMAND = "fit-hosts store.h5ad --spec spec.toml --out resumed.nc --checkpoint saved --json"
INTERRUPT_AT, DIE_AT = 6, 8


def fit(**options):
    model, store = from_settings(MODEL), pt.CorpusStore("store.h5ad")
    return pt.distributed.fit(model, store, progress_bar=False, **options)


def spy(owner, name, before):
    real = getattr(owner, name)

    def call(*arguments):
        before(*arguments)
        return real(*arguments)

    return mock.patch.object(owner, name, call)


def complaint(**options):
    try:
        fit(**options)
    except (pt.InputError, pt.distributed.HostError) as error:
        return str(error)


def whole_fits(host):
    spans = []
    with spy(pt.CorpusStore, "counts_of", lambda _, rows: spans.append(rows)):
        fits = {"gibbs": fit(**GIBBS)}
    fits |= {"sgnht": fit(**SGNHT), "consensus": fit(**CONSENSUS)}
    for name, result in fits.items():
        assert (result is None) == (host > 0)
        if result:
            result.save(f"{name}.nc")
    return [[rows.start, rows.stop] for rows in spans if isinstance(rows, slice)]


def interrupted(host):
    def press(_, run):
        if host == 1 and run.position.steps == INTERRUPT_AT:
            signal.raise_signal(signal.SIGTERM)

    with spy(team.Team, "check_agreement", press), warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        fit(**GIBBS)
    return [str(warning.message) for warning in said]


def parted(host):
    with mock.patch.object(team, "_fingerprint", return_value=host):
        return complaint(**GIBBS)


def first(coordinator, host):
    pt.distributed.connect(coordinator, 2, host)
    seen = {
        "spans": whole_fits(host),
        "other seed": complaint(**GIBBS, seed=host),
        "one mistake": complaint(**GIBBS, checkpoint="no/such/folder" if host else "unused"),
        "interrupted": interrupted(host),
        "parted": parted(host),
    }
    Path(f"seen-{host}.json").write_text(json.dumps(seen))

    def die(run, *_):
        if host == 1 and run.position.steps == DIE_AT:  # host 0 does write this step's file
            os.kill(os.getpid(), signal.SIGKILL)

    with spy(checkpoints, "write_checkpoint", die):
        return main(COMMAND.split())


def second(coordinator, host):
    flags = f"--coordinator {coordinator} --hosts 2 --host {host}"
    with spy(starts, "explore", lambda run, *_: note_start(host, run.position.steps)):
        return main(f"{COMMAND} {flags}".split())


def note_start(host, steps):
    Path(f"start-{host}.json").write_text(str(steps))


if __name__ == "__main__":
    gc.set_threshold(100_000)  # as the command does
    scene, coordinator, host = sys.argv[1:]
    sys.exit({"first": first, "second": second}[scene](coordinator, int(host)))
