"""Small static word embeddings: WordLlama's (MIT), read from the files that its package ships."""

from collections.abc import Collection
from functools import cache
from importlib.metadata import distribution
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from steplens.evaluators.text import Cache, content_words
from steplens.schemas.errors import Unavailable

if TYPE_CHECKING:
    from tokenizers import CompiledTokenizer

Vectors = NDArray[np.float32]

DIMENSIONS = 128
"""The model is trained so that its leading dimensions work alone."""
MAX_WORDS = 2_000
_WEIGHTS = "wordllama/weights/l2_supercat_256.safetensors"
_TOKENIZER = "wordllama/tokenizers/l2_supercat_tokenizer_config.json"


@cache
def load_model() -> tuple["CompiledTokenizer", NDArray[np.float16]]:
    # Importing the package would reconfigure logging, and its loader may go to the network. Its files do neither.
    try:
        from safetensors.numpy import load_file
        from tokenizers import Tokenizer

        package = distribution("wordllama")
        table = load_file(str(package.locate_file(_WEIGHTS)))["embedding.weight"]
        return Tokenizer.from_file(str(package.locate_file(_TOKENIZER))).compile(), table[:, :DIMENSIONS].copy()
    except Exception as error:
        raise Unavailable(f"the embedding model cannot be loaded ({error}); reinstall `wordllama`") from error


def _embed(word: str) -> bytes:
    tokenizer, table = load_model()
    tokens = tokenizer.encode(word[:40], add_special_tokens=False).ids
    return bytes(table[tokens].sum(axis=0, dtype=np.float32).tobytes())


# Joining bytes builds a matrix several times faster than stacking arrays does.
_word_vector = Cache(_embed, budget=1_200_000).__getitem__


def word_vectors(words: Collection[str]) -> Vectors:
    """One row for each word. A row's length grows with how much its word says."""
    return np.frombuffer(b"".join(map(_word_vector, words)), np.float32).reshape(len(words), DIMENSIONS)


def unit(vectors: Vectors) -> Vectors:
    """A vector, or each row, scaled to length 1."""
    scaled: Vectors = vectors / (np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True)) + 1e-9)
    return scaled


def _embed_text(text: str) -> Vectors:
    return unit(word_vectors(sorted(content_words(text))[:MAX_WORDS]).sum(axis=0))


text_vector = Cache(_embed_text).__getitem__
"""The direction of a text's content words; zero if it has none."""


def similarity(first: str, second: str) -> float:
    """The cosine of two texts: near 0 if unrelated, 1 if they have the same words."""
    return float(text_vector(first) @ text_vector(second))
