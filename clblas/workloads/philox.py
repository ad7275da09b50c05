"""Philox4x32-10 in numpy, as the reference for the device's bits."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

_LOW = 2**32 - 1


def philox(counter: list[Any], key: int) -> NDArray[np.uint64]:
    """The four words for each counter, along a last axis. Its words may be arrays."""
    a, b, c, d = np.broadcast_arrays(*(np.asarray(word, np.uint64) for word in counter))
    for turn in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        keys = (key + turn * 0x9E3779B9) & _LOW, ((key >> 32) + turn * 0xBB67AE85) & _LOW
        a, b, c, d = (
            second >> 32 ^ b ^ keys[0],
            second & _LOW,
            first >> 32 ^ d ^ keys[1],
            first & _LOW,
        )
    return np.stack([a, b, c, d], -1)


def words_at(entries: NDArray[Any], state: NDArray[np.uint64], bits: int) -> Any:
    """The word of 32 or 64 bits from which each of these entries of the next draw is made."""
    (key, draws), (blocks, places) = state.tolist(), np.divmod(entries, 128 // bits)
    words: Any = philox([blocks & _LOW, blocks >> 32, draws & _LOW, draws >> 32], key)
    words = words if bits == 32 else words[:, 1::2] << 32 | words[:, ::2]
    return words[np.arange(len(entries)), places]
