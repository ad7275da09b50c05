"""What stands for an array's layout in keys. The array keeps it, and it is quick to hash."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

_MOST_TOKENS = 2**14

_tokens: dict[Hashable, object] = {}


def token_for(attributes: Mapping[str, Any], capacity: int) -> object:
    """The token of an array with these attributes, in a pool's buffer of this capacity."""
    shape, strides, queue = attributes["shape"], attributes["strides"], attributes["queue"]
    # Queues that shared a token would take each other's shortcuts away.
    home = None if queue is None else queue.int_ptr
    layout = attributes["dtype"], shape, strides, attributes["offset"], capacity, home
    if (token := _tokens.get(layout)) is None:
        if len(_tokens) >= _MOST_TOKENS:
            # That costs only planning: a token that has been given out keeps its meaning.
            _tokens.clear()
        token = _tokens[layout] = object()
    return token
