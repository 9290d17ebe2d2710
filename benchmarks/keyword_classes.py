"""How often does a document's largest keyword topic name its class? Against topica's two models.

Each class has three keywords, chosen once from its name before any fit, and three topics are free.
No topic model sees a label. `--validation` uses other documents, on which defaults are tuned.
"""

import argparse
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from common import load_split, report
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import MultinomialNB

import ppl_topics as pt

FREE_TOPICS = 3
NEWSGROUPS = {
    "computers": ["computer", "software", "windows"],
    "recreation": ["game", "team", "car"],
    "science": ["space", "medical", "encryption"],
    "politics": ["government", "law", "gun"],
    "religion": ["god", "jesus", "religion"],
    "for sale": ["sale", "price", "shipping"],
}
COARSE = {
    "comp.": "computers",
    "rec.": "recreation",
    "sci.": "science",
    "talk.politics": "politics",
    "misc.": "for sale",
    "": "religion",
}
SECTIONS = {  # newsgroups that are far apart, as a paper's sections are
    "computers": ("comp.graphics", "comp.sys"),
    "sport": ("rec.sport",),
    "vehicles": ("rec.autos", "rec.motorcycles"),
    "religion": ("soc.religion",),
    "middle east": ("talk.politics.mideast",),
}
SECTION_KEYWORDS = {
    "computers": ["computer", "software", "graphics"],
    "sport": ["game", "team", "season"],
    "vehicles": ["car", "bike", "engine"],
    "religion": ["god", "jesus", "church"],
    "middle east": ["israel", "arab", "turkish"],
}
AG_NEWS = {
    "world": ["minister", "iraq", "president"],
    "sports": ["game", "team", "season"],
    "business": ["company", "market", "profit"],
    "technology": ["software", "internet", "computer"],
}
GERMAN_NEWS = {
    "International": ["präsident", "regierung", "syrien"],
    "Sport": ["spiel", "trainer", "saison"],
    "Wirtschaft": ["unternehmen", "bank", "milliarden"],
    "Web": ["nutzer", "google", "smartphone"],
    "Wissenschaft": ["forscher", "studie", "universität"],
}

type Keywords = dict[str, list[str]]
type Task = tuple[pt.Corpus, np.ndarray, Keywords]


def _posts(data: Path, validation: bool) -> tuple[pt.Corpus, pd.Series]:
    """Every third test document, whole, and its group. For validation, training ones."""
    train, observed, scored = load_split(data / "20news")
    labels = data / "20news" / f"{'train' if validation else 'test'}_labels.csv"
    groups = pd.read_csv(labels)["newsgroup"]
    corpus = train if validation else pt.Corpus(observed.counts + scored.counts, train.vocabulary)
    return corpus.take(slice(None, None, 3)), groups[::3]


def newsgroups(data: Path, validation: bool) -> Task:
    corpus, groups = _posts(data, validation)
    classes = [next(COARSE[start] for start in COARSE if x.startswith(start)) for x in groups]
    return corpus, np.array(classes), NEWSGROUPS


def sections(data: Path, validation: bool) -> Task:
    corpus, groups = _posts(data, validation)
    found = [groups.str.startswith(starts) for starts in SECTIONS.values()]
    classes = np.select(found, list(SECTIONS), "")
    return corpus.take(classes != ""), classes[classes != ""], SECTION_KEYWORDS


def simulated(data: Path, validation: bool) -> Task:
    """Five sections of three subjects each, with 55% of the words from four general topics.

    A subject shares only some words with its section, so a free topic gains by taking it over.
    """
    rng, documents, words = np.random.default_rng(int(validation)), 600, 3000
    common = 1 / np.arange(20, words + 20)

    def topics(*shape: int, evenness: float) -> np.ndarray:
        weights = common * rng.gamma(evenness, size=(*shape, words))
        return weights / weights.sum(-1, keepdims=True)

    general, shared = topics(4, evenness=0.5), topics(5, 1, evenness=0.1)
    subjects = 0.4 * shared + 0.6 * topics(5, 3, evenness=0.05)
    classes, subject = rng.integers(5, size=documents), rng.integers(3, size=documents)
    use = 0.15 * rng.dirichlet(np.full(15, 0.05), documents)
    use[np.arange(documents), 3 * classes + subject] += 0.85
    own = rng.beta(4.5, 5.5, (documents, 1))
    means = own * use @ subjects.reshape(15, words)
    means += (1 - own) * rng.dirichlet(np.ones(4), documents) @ general
    lengths = rng.integers(80, 220, documents)
    counts = rng.multinomial(lengths, [rng.dirichlet(400 * row) for row in means])
    lift = subjects.mean(1) - 3 * means.mean(0)
    keywords = {str(k): [f"w{v}" for v in np.argsort(-row)[:3]] for k, row in enumerate(lift)}
    return pt.Corpus(counts, [f"w{v}" for v in range(words)]), classes.astype(str), keywords


def ag_news(data: Path, validation: bool) -> Task:
    """All but the first 2,500 items, which are for validation."""
    table = pd.read_csv(data / "formats/text/ag_news_test.csv", header=None)
    table = table[:2500] if validation else table[2500:]
    texts = (table[1] + " " + table[2]).str.replace("\\", " ").tolist()
    return pt.read_corpus(texts), np.array(list(AG_NEWS))[table[0] - 1], AG_NEWS


def german_news(data: Path, validation: bool) -> Task:
    """Five sections. They are too few to divide, so the same articles serve for validation."""
    table = pd.read_csv(data / "formats/text/10kgnad_test.csv", sep=";", quotechar="'", header=None)
    table = table[table[0].isin(GERMAN_NEWS)]
    return pt.read_corpus(table[1].tolist(), stop_words="german"), table[0].to_numpy(), GERMAN_NEWS


def ours(constructor: Callable, corpus: pt.Corpus, keywords: Keywords, seed: int) -> np.ndarray:
    topics = len(keywords) + FREE_TOPICS
    size = (topics, topics // 2) if constructor is pt.models.dpfa else topics
    model = constructor(size, keywords=keywords)
    fit = pt.fit(model, corpus, seed=seed, half_samples=0, progress_bar=False)  # no intervals
    return fit.transform(corpus, sweeps=100).to_numpy()


def peer(name: str, corpus: pt.Corpus, keywords: Keywords, seed: int) -> np.ndarray:
    import topica
    from peer_models import tokens

    if name == "keyATM":
        model = topica.KeyATM(keywords, num_topics=len(keywords) + FREE_TOPICS, seed=seed)
    else:
        model = topica.SeededLDA(keywords, residual=FREE_TOPICS, seed=seed)
    model.fit(tokens(corpus), progress=False)
    assert list(model.topic_names[: len(keywords)]) == list(keywords)
    return np.asarray(model.doc_topic)


TASKS = {
    "20news": newsgroups,
    "sections": sections,
    "simulated": simulated,
    "ag-news": ag_news,
    "german-news": german_news,
}
MODELS: dict[str, Callable[[pt.Corpus, Keywords, int], np.ndarray]] = {
    "lda": lambda *task: ours(pt.models.lda, *task),
    "dpfa": lambda *task: ours(pt.models.dpfa, *task),
    "keyATM": lambda *task: peer("keyATM", *task),
    "seeded-lda": lambda *task: peer("seeded", *task),
}


def load_task(name: str, data: Path, validation: bool) -> Task:
    corpus, classes, keywords = TASKS[name](data, validation)
    return corpus.take(corpus.lengths > 0), classes[corpus.lengths > 0], keywords


def accuracy(proportions: np.ndarray, classes: np.ndarray, keywords: Keywords) -> float:
    named = np.array(list(keywords))[proportions[:, : len(keywords)].argmax(1)]
    return float((named == classes).mean())


def supervised(corpus: pt.Corpus, classes: np.ndarray) -> float:
    """What naive Bayes reaches with the labels, by cross-validation: a guide to the ceiling."""
    return float(cross_val_score(MultinomialNB(alpha=0.3), corpus.counts, classes).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with 20news/ and formats/text/")
    parser.add_argument("--corpora", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--validation", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", pt.TopicsWarning)
    for name in arguments.corpora:
        corpus, classes, keywords = load_task(name, arguments.data, arguments.validation)
        report(corpus=name, model="supervised", accuracy=supervised(corpus, classes))
        for model in arguments.models:
            found = [MODELS[model](corpus, keywords, seed) for seed in arguments.seeds]
            right = [round(accuracy(each, classes, keywords), 3) for each in found]
            report(corpus=name, documents=len(corpus), model=model, accuracy=right)


if __name__ == "__main__":
    main()
