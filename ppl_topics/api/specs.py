"""Named configurations: a TOML file with a [model] table and a [fit] table."""

import tomllib
from inspect import signature
from pathlib import Path
from typing import Any

from ppl_topics.api.fitted import Fit
from ppl_topics.api.fitting import fit
from ppl_topics.corpus import AnyCorpus, Corpus
from ppl_topics.errors import InputError, one_of
from ppl_topics.families.registry import constructors, from_settings
from ppl_topics.files import PathLike

_LARGEST_SPEC = 1 << 20
# A spec says what to compute. It must not be able to make a fit write or read other files.
_NOT_IN_SPECS = ("model", "corpus", "checkpoint", "held_out")


def read_spec(path: PathLike) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings of the model, and the arguments of `fit`."""
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(_LARGEST_SPEC + 1)
    except OSError as error:
        raise InputError(f"Cannot read the spec {path}: {error.strerror}.") from error
    if len(content) > _LARGEST_SPEC:
        raise InputError(
            f"{path} is over 1 MB, too large for a spec: give a TOML file of settings."
        )
    try:
        spec = tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"The spec {path} is not valid TOML in UTF-8: {error}.") from error

    for key in spec:
        one_of("spec key", key, ["description", "model", "fit"])
    model, arguments = spec.get("model"), spec.get("fit", {})
    if not isinstance(model, dict) or not isinstance(arguments, dict):
        raise InputError(f"The spec {path} needs a [model] table, and may have a [fit] table.")
    for key in _NOT_IN_SPECS:
        if key in arguments:
            raise InputError(f"{key!r} cannot be in a spec's [fit] table: pass it to fit_spec.")
    return model, arguments


def overridden(
    model: dict[str, Any], arguments: dict[str, Any], overrides: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Each override goes to the table that it belongs in."""
    settings = {name for x in constructors().values() for name in signature(x.make).parameters}
    of_model = {name: x for name, x in overrides.items() if name in settings}
    return model | of_model, arguments | {n: x for n, x in overrides.items() if n not in of_model}


def fit_spec(path: PathLike, corpus: AnyCorpus[Corpus], **overrides: Any) -> Fit:
    """Fit the configuration in a spec: a TOML file with a [model] table and a [fit] table.

    Args:
        path: The spec. `models/README.md` gives the format, and lists the ready-made ones.
        corpus: The training documents.
        **overrides: Settings of the model or arguments of `fit`, which replace the spec's.

    Returns:
        A `Fit`, as from `fit`.

    Example:
        >>> fit = pt.fit_spec("models/dpfa.toml", train, layers=(20, 10), seed=1)
    """
    model, arguments = overridden(*read_spec(path), overrides)
    return fit(from_settings(model), corpus, **arguments)
