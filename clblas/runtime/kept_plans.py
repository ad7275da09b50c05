"""The plans that a queue keeps for repeated calls, within a limit on their memory."""

from __future__ import annotations

import threading
from collections.abc import Hashable
from typing import Any, Protocol

MOST_BYTES = 2**25


class Kept(Protocol):
    size: int
    # Set by each repeat, and cleared each time that eviction passes the plan by.
    was_used: bool


class KeptPlans(dict[Hashable, Any]):
    """Eviction is by the clock algorithm, so that a hit costs no more than a dict's."""

    def __init__(self) -> None:
        super().__init__()
        self.size = 0
        self._lock = threading.Lock()

    def keep(self, key: Hashable, plan: Kept) -> None:
        # One large plan must not push out hundreds of small ones.
        if plan.size > MOST_BYTES // 4:
            return
        plan.was_used = False
        with self._lock:
            while self.size + plan.size > MOST_BYTES:
                oldest = self.pop(its_key := next(iter(self)))
                if oldest.was_used:
                    oldest.was_used = False
                    self[its_key] = oldest
                else:
                    self.size -= oldest.size
            if self.setdefault(key, plan) is plan:
                self.size += plan.size

    def clear(self) -> None:
        with self._lock:
            super().clear()
            self.size = 0
