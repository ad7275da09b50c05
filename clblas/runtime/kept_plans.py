"""The plans that a queue keeps for repeated calls, within a limit on their memory."""

from __future__ import annotations

import threading
from collections.abc import Hashable
from typing import Any

MOST_BYTES = 2**25


class Kept:
    # About how many bytes it takes.
    size = 0
    # Set by each use, and cleared each time that eviction passes it by.
    was_used = False


class KeptPlans(dict[Hashable, Any]):
    """Eviction is by the clock algorithm, so that a hit costs no more than a dict's."""

    def __init__(self) -> None:
        super().__init__()
        self.size = 0
        self._lock = threading.Lock()

    def keep(self, key: Hashable, plan: Kept, size: int) -> None:
        """Keep it under this key, in place of any other, with `size` bytes to its account."""
        with self._lock:
            if (earlier := self.pop(key, None)) is not None:
                self.size -= earlier.size
            while self and self.size + size > MOST_BYTES:
                oldest = self.pop(its_key := next(iter(self)))
                if oldest.was_used:
                    oldest.was_used = False
                    self[its_key] = oldest
                else:
                    self.size -= oldest.size
            self[key], plan.size = plan, size
            self.size += size

    def clear(self) -> None:
        with self._lock:
            super().clear()
            self.size = 0
