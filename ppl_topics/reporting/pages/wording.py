"""The pages' plain words: for names in the code, and for terms that a reader may not know."""

import re
from collections.abc import Mapping
from typing import Any

from ppl_topics.evaluation.diagnosis import mixing

_NAMES = {
    # What the chains are compared on.
    "document_log_prob": "fit to single documents",
    "token_log_prob": "fit to the average token",
    "token_bound": "variational bound for the average token",
    "open_gates": "topics switched on in a document",
    "used_topics": "topics used in a document",
    "active_units": "units switched on in a document",
    "shape_concentration": "typical weight of a topic",
    "scale_a": "spread of documents' scales (a)",
    "scale_b": "spread of documents' scales (b)",
    "smoothing": "spread of a topic over words",
    # What the predictive check compares.
    "mean_length": "average length",
    "length_spread": "variety of lengths",
    "long_documents": "length of the longest documents",
    "distinct_words": "different words in a document",
    "burstiness": "repetition of words",
    "words_used": "vocabulary in use",
    "word_entropy": "evenness of word use",
    "frequency_error": "error in word frequencies",
    "co_occurrence": "common words occurring together",
    "topic_co_occurrence": "a topic's words occurring together",
}
_CODE_NAME = re.compile(rf"\b({'|'.join(name for name in _NAMES if '_' in name)})\b")
_POINTERS = {
    'Intervals with scope="documents" are': "Intervals for these documents alone would be",
    "Stability needs two chains.": "",  # which no page shows
    "(see unmatched)": "(see Chains)",
    "chain_sd does not apply to": "the variation between chains is unknown for",
    "per_chain compares single chains": "the orange ticks below compare single chains",
}

# Each term, how to spot it in a sentence, and what it means.
_TERMS = {
    "Chain": (r"\bchains?\b", "One run of the fitting method, with its own random numbers."),
    "Draw": (
        r"\bdraws?\b",
        "One plausible set of topics, kept by a chain.",
    ),
    "Warm-up": (r"warm-?up", "A chain's first steps, which are thrown away."),
    "Mixed": (
        r"\bmix(ed|ing)?\b",
        "The chains have moved about enough for their draws to be a fair sample.",
    ),
    "Posterior": (r"posterior", "All the answers that the data allow, each with its probability."),
    "Population": (r"population", "The documents of which these are a sample."),
    "Half-sample": (
        r"half-sample",
        "The fit made again on a random half of the documents, to see how much a sample matters.",
    ),
    "Mode": (r"\bmodes?\b", "One good solution among several, which a chain seldom leaves."),
    "R-hat": (
        r"r-hat",
        "How much the chains differ from one another, against how much each varies. "
        "It is 1 when they agree.",
    ),
    "ESS": (
        r"\bess\b|effective sample",
        "Effective sample size: how many independent draws would tell as much as these do.",
    ),
    "Label-free": (r"label-free", "Not depending on how a chain happens to number its topics."),
    "Reproducible": (
        r"reproducib",
        "Likely to be found again. A topic that is not is marked doubtful.",
    ),
    "Token": (r"\btokens?\b", "One occurrence of a word."),
    "Perplexity": (
        r"perplexity",
        "How unsure the model is of the next word, as a number of equally likely words. "
        "Lower is better.",
    ),
    "Completion": (r"completion", "Predicting some of a document's words from its others."),
    "Held out": (r"held.out", "Kept out of the fitting, to test the model on."),
    "Point estimate": (r"point estimate", "One best answer, with no measure of its uncertainty."),
    "Variational": (r"variational", "Found by optimising an approximation, in place of sampling."),
    "Thermostat": (r"thermostat", "The part of a minibatch sampler that offsets its noise."),
    "Log Z": (r"log z|normaliser", "The constant that makes a model's probabilities add up to 1."),
    "NPMI": (
        r"npmi",
        "How much more often two words share a document than by chance, from −1 to 1.",
    ),
}


def name(code: str) -> str:
    return _NAMES.get(code, code.replace("_", " "))


def plainly(sentence: str) -> str:
    for in_python, on_a_page in _POINTERS.items():
        sentence = sentence.replace(in_python, on_a_page)
    return _CODE_NAME.sub(lambda found: name(found[0]), sentence)


def terms_in(*texts: str) -> dict[str, str]:
    text = " ".join(texts).lower()
    return {term: meaning for term, (sign, meaning) in _TERMS.items() if re.search(sign, text)}


def mixing_rule(quantity: str) -> str:
    if quantity == mixing.DOCUMENTS:
        return f"R-hat ≤ {mixing.MOST_DOCUMENT_R_HAT}, ESS ≥ {mixing.FEWEST_DOCUMENT_EFFECTIVE}"
    return f"R-hat ≤ {mixing.MOST_R_HAT}, ESS ≥ {mixing.FEWEST_EFFECTIVE}"


def check_result(row: Mapping[str, Any]) -> tuple[str, str]:
    """A row of a predictive check as one status and its words, which agree with its numbers."""
    if not row.get("applies", True):
        return "not applicable", "not modelled"
    side = "high" if row["observed"] > row["expected"] else "low"
    if row["flagged"]:
        return "flagged", f"flagged: too {side}"
    if row["lower"] <= row["observed"] <= row["upper"]:
        return "passed", "matches"
    if side == "low" and row.get("statistic") == "frequency_error":
        return "passed", "low, which is good"
    return "borderline", f"a little {side}"
