"""From text to terms: words, phrases, n-grams and stems, and the settings that a fit keeps."""

from ppl_topics.corpus.text.settings import TextSettings, Tokenizer

__all__ = ["TextSettings", "Tokenizer"]
