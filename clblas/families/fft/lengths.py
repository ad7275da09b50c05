"""How the length of a transform is factored: into passes, into launches, or by Bluestein."""

from __future__ import annotations

import functools
import math

# These have butterflies in registers.
POWERS_OF_TWO, SMALL_PRIMES = (16, 8, 4, 2), (3, 5, 7)
IN_REGISTERS = (*POWERS_OF_TWO, *SMALL_PRIMES, 10)
# A pass of a larger radix takes longer than Bluestein's method, and is no more exact.
LARGEST_RADIX = 127


@functools.lru_cache(maxsize=1024)
def radices_of(n: int) -> tuple[int, ...] | None:
    """The radix of each pass; or None if n has a prime factor that is too large."""
    twos = (n & -n).bit_length() - 1
    # A pass of 10 takes the place of one of 5, and it may save the last pass of a power of two.
    tens = (twos - 1) % 4 + 1 if twos else 0
    tens *= n % 5**tens == 0
    twos, n = twos - tens, (n >> twos) // 5**tens
    passes = -(-twos // 4)
    # Passes of 8 and 4 do less work than those of 16 and 2.
    radices = [1 << (twos + index) // passes for index in range(passes)][::-1]
    if passes == 3:
        # With 16 at both ends, no pass meets a conflict of shared memory banks.
        radices = [16, 1 << twos - 8, 16]
    radices += [10] * tens
    for prime in range(3, LARGEST_RADIX + 1, 2):
        while n % prime == 0:
            radices.append(prime)
            n //= prime
    return tuple(radices) if n == 1 else None


def needs_any_radix(n: int) -> bool:
    """Whether a pass has no butterfly of its own, and so needs a second copy of the points."""
    return any(radix not in IN_REGISTERS for radix in radices_of(n) or ())


def room_for(n: int) -> int:
    return n * (1 + needs_any_radix(n))


def smooth_length_from(least: int) -> int:
    """The shortest length from `least` on that has few passes, all with butterflies."""
    odd_parts = 1, 3, 5, 7, 9, 15, 21, 25, 35, 49
    return min(odd << ((least - 1) // odd).bit_length() for odd in odd_parts)


@functools.lru_cache(maxsize=1024)
def parts_of(n: int, room: int, fewest: int = 1) -> tuple[int, ...] | None:
    """The fewest and most equal lengths whose product is n, and each of which fits this room."""
    if radices_of(n) is None:
        return None
    fitting = [d for d in range(2, min(n, room) + 1) if n % d == 0 and room_for(d) <= room]

    @functools.cache
    def split(rest: int, count: int) -> tuple[int, ...] | None:
        if count == 1:
            return (rest,) if rest in fitting else None
        even = math.log(rest) / count
        for first in sorted(fitting, key=lambda d: abs(math.log(d) - even)):
            if rest % first == 0 and rest <= first * room ** (count - 1):  # noqa: SIM102
                if others := split(rest // first, count - 1):
                    return first, *others
        return None

    return next(filter(None, (split(n, count) for count in range(fewest, n.bit_length()))), None)
