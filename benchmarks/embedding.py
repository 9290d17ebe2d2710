"""Sentence embeddings from all-MiniLM-L6-v2, which is downloaded once, through ONNX Runtime."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

MODEL, MOST_TOKENS = "Xenova/all-MiniLM-L6-v2", 256


def embed(texts: Sequence[str], cache: Path) -> np.ndarray:
    """(texts, 384), each of length 1."""
    path = cache / f"{hashlib.sha256(repr((MODEL, list(texts))).encode()).hexdigest()[:16]}.npy"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        np.save(path, _embedded(texts))
    return np.load(path)


def _embedded(texts: Sequence[str]) -> np.ndarray:
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer, Truncation

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
    limits = {"padding": None, "truncation": Truncation(max_length=MOST_TOKENS)}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # one short text is too little to share
    session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"), options)
    rows = []
    for text in texts:
        ids = np.array([tokenizer.encode(text, **limits).ids])
        inputs = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
        rows.append(session.run(None, inputs)[0][0].mean(0))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)
