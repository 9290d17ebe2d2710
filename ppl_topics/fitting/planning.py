"""From a call's arguments to a `Plan`, which says what to draw, and `Controls`, which say how."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

from ppl_topics.corpus import AnyCorpus, Corpus
from ppl_topics.errors import InputError, one_of, whole_number
from ppl_topics.evaluation.topics.documents import can_refit
from ppl_topics.families.registry import choose_method, family_of
from ppl_topics.files import PathLike
from ppl_topics.models import Model
from ppl_topics.results.record import Record, planned_again, require_training_data, training_corpus
from ppl_topics.runtime.family import Family, refuse_forked_process
from ppl_topics.runtime.memory import check_memory
from ppl_topics.runtime.run import ARGUMENTS, Plan


class Controls(NamedTuple):
    """The options that every way to run a fit takes. `pt.fit` describes them."""

    until: str | None = None
    max_seconds: float | None = None
    progress_bar: bool = True
    checkpoint: PathLike | None = None
    checkpoint_seconds: float = 60
    held_out: Corpus | tuple[Corpus, Corpus] | None = None
    score_every: int | None = None

    @classmethod
    def named(cls, given: dict[str, Any]) -> "Controls":
        return cls(**{one_of("option", name, cls._fields): x for name, x in given.items()})


def plan_fit(
    program: Callable[..., Any],
    corpus: AnyCorpus[Corpus],
    method: str | None,
    arguments: dict[str, Any],
    check: Callable[[Family, Plan, AnyCorpus], None] = check_memory,
) -> Plan:
    """`arguments` are the plan's and the method's. `check` refuses a plan that is too large."""
    refuse_forked_process()
    if not corpus.num_tokens:
        raise InputError("The corpus is empty: none of its documents has a word to learn from.")
    own = {name: x for name, x in arguments.items() if name in ARGUMENTS}
    options = {name: x for name, x in arguments.items() if name not in own}

    def plan_for(model: Model) -> Plan:
        chosen = choose_method(model, method, options, (*ARGUMENTS, *Controls._fields))
        plan = Plan.checked(model, chosen, corpus.shape, **own)
        check(family_of(model), plan, corpus)
        return plan

    return plan_for(family_of(program).stock_model(corpus, plan_for))


def whole_training_corpus(record: Record, action: str) -> Corpus:
    require_training_data(record)
    if not can_refit(record):
        raise InputError(
            f"{action} needs all the training documents, and any metadata that the model reads, "
            "and this fit does not hold them: call pt.fit on the documents. With a checkpoint, "
            "raise num_samples there."
        )
    return training_corpus(record)


def plan_so_far(record: Record, shape: tuple[int, int]) -> Plan:
    """The plan that ends at the fit's last draw."""
    plan, draws = planned_again(record, shape), record.idata["posterior"].sizes["draw"]
    return dataclasses.replace(
        plan, num_samples=draws * plan.thinning, left_open=frozenset({"thinning"})
    )


def plan_extension(
    record: Record, num_samples: int | None, num_warmup: int | None
) -> tuple[Plan, Corpus]:
    refuse_forked_process()
    old = plan_so_far(record, (0, len(record.vocabulary)))
    if not old.method.extendable:
        raise InputError(
            f"Only a Gibbs fit can be extended, and this one used {old.method.name}: run it again "
            f"for longer, as in pt.refit(fit, num_samples={2 * old.num_samples})."
        )
    corpus = whole_training_corpus(record, "extend")
    old = dataclasses.replace(old, shape=corpus.shape)
    more = old.num_samples if num_samples is None else whole_number("num_samples", num_samples)
    if num_warmup is None:
        plan = old.lengthened(old.num_samples + more)
    else:
        plan = old.restarted(old.total_steps + whole_number("num_warmup", num_warmup, 0), more)
    check_memory(family_of(plan.model), plan, corpus)
    return plan, corpus


def plan_update(record: Record, new: AnyCorpus[Corpus]) -> Plan:
    refuse_forked_process()
    if "stream_state" not in record.idata.children:
        raise InputError(
            f'update needs a fit made with method="bcdf", and this one used '
            f'"{record.settings["method"]}": fit again on all the documents.'
        )
    if not new.in_memory and _counting(new) != _counting(record):
        raise InputError(
            "The store was not counted as the fit's corpus was: make it again with "
            "vocabulary=fit.vocabulary and the same log_counts, or give store.load()."
        )
    if not new.num_tokens:
        raise InputError("The new documents hold no word that the fit knows: nothing to learn.")
    require_training_data(record)
    return planned_again(record, new.shape)


def _counting(counted: Record | AnyCorpus) -> tuple[tuple[str, ...], bool]:
    return counted.vocabulary, bool(counted.text_settings and counted.text_settings.log_counts)
