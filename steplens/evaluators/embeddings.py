"""Small static word embeddings: WordLlama's (MIT), read from the files that its package ships."""

import math
from collections.abc import Collection
from functools import cache
from importlib.metadata import distribution

import numpy as np
from numpy.typing import NDArray
lazy from safetensors.numpy import load_file
lazy from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]
lazy from tokenizers import CompiledTokenizer, Tokenizer

from steplens.evaluators.text import Cache, cached, content_sequence
from steplens.schemas.errors import Unavailable

Vectors = NDArray[np.float32]

DIMENSIONS = 128
"""The model is trained so that its leading dimensions work alone."""
MAX_WORDS = 2_000
_WEIGHTS = "wordllama/weights/l2_supercat_256.safetensors"
_TOKENIZER = "wordllama/tokenizers/l2_supercat_tokenizer_config.json"


@cache
def load_model() -> tuple[CompiledTokenizer, NDArray[np.float16]]:
    # Importing the package would reconfigure logging, and its loader may go to the network. Its files do neither.
    try:
        threadpool_limits(1, "blas")  # On matrices this small, more threads only spin.
        package = distribution("wordllama")
        table = load_file(str(package.locate_file(_WEIGHTS)))["embedding.weight"]
        return Tokenizer.from_file(str(package.locate_file(_TOKENIZER))).compile(), table[:, :DIMENSIONS].copy()
    except Exception as error:
        raise Unavailable(f"the embedding model cannot be loaded ({error}); reinstall `wordllama`") from error


def _embed(word: str) -> bytes:
    tokenizer, table = load_model()
    vector = table[tokenizer.encode(word[:40], add_special_tokens=False).ids].sum(axis=0, dtype=np.float32)
    length = math.sqrt(vector @ vector) + 1e-9
    return bytes((vector / length).tobytes() + np.float32(length).tobytes())


# Joining bytes builds a matrix several times faster than stacking arrays does.
_word_row = Cache(_embed, budget=1_200_000).__getitem__


def embed(words: Collection[str]) -> tuple[Vectors, Vectors]:
    """A row of length 1 for each word, and each word's weight, which grows with how much the word says."""
    rows = np.ndarray((len(words), DIMENSIONS + 1), np.float32, b"".join(map(_word_row, words)))
    return rows[:, :DIMENSIONS], rows[:, DIMENSIONS]


def direction(words: Collection[str]) -> Vectors:
    """What the words are about together, as a vector of length 1; zero if there are none."""
    rows, weights = embed(words)
    total: Vectors = weights @ rows
    return total / (math.sqrt(total @ total) + 1e-9)


def closest(words: Collection[str], candidates: Collection[str]) -> float:
    """The cosine of the most alike pair of words."""
    return float((embed(words)[0] @ embed(candidates)[0].T).max(initial=0))


@cached
def text_vector(text: str) -> Vectors:
    return direction(content_sequence(text)[:MAX_WORDS])


def similarity(first: str, second: str) -> float:
    """The cosine of two texts: near 0 if unrelated, 1 if they have the same words."""
    return float(text_vector(first) @ text_vector(second))
