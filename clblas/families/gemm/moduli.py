"""The residue number systems of Ozaki's scheme II, as the tables that its kernels take."""

from __future__ import annotations

import math
from typing import NamedTuple

# These are the largest numbers that are coprime in pairs and whose residues fit a byte.
MODULI = (256, 255, 253, 251, 247, 241, 239, 233, 229, 227, 223, 217, 211, 199, 197, 193, 191, 181)
# With fewer, a rounded entry of an ordinary matrix would lose more than float64's sums do.
FEWEST = 15

# A scaled entry is cut into three signed limbs of so many bits, of which the top may have one more.
LIMB_BITS = 23
# A sum of bytes times numbers of so many bits is exact in float64.
_HEAD_BITS = 40
# The sum of the tails errs by less than half a unit in this place of the moduli's product.
_SURE_BITS = 76


class System(NamedTuple):
    """The constants for the first few moduli, whose product is M."""

    # Rows and columns are scaled to norms of at most this, so that no sum reaches M / 2.
    limit: float
    # The Chinese remainder theorem's weight for each modulus, as a head and a tail.
    weights: list[tuple[float, float]]
    product: tuple[float, float]
    # Adding this and taking it away rounds a sum of tails to its sure bits.
    rounder: float


def system_of(count: int) -> System:
    moduli = MODULI[:count]
    product = math.prod(moduli)
    bits = product.bit_length()

    def cut(number: int) -> tuple[float, float]:
        unit = 1 << bits - _HEAD_BITS
        head = (number + unit // 2) // unit * unit
        return float(head), float(number - head)

    def weight(modulus: int) -> int:
        # The store seam's Montgomery reduction leaves a factor in the residues of odd moduli.
        others, factor = product // modulus, -(2**32) if modulus % 2 else 1
        return others * (factor * pow(others, -1, modulus) % modulus)

    return System(
        min(0.999 * math.sqrt(product / 2), 2.0 ** (3 * LIMB_BITS)),
        [cut(weight(modulus)) for modulus in moduli],
        cut(product),
        1.5 * 2.0 ** (52 + bits - _SURE_BITS),
    )


def limb_fractions(modulus: int) -> list[int]:
    """The fractional part of each limb's unit over the modulus, in 32 bits."""
    return [round(2**32 * pow(2, LIMB_BITS * limb, modulus) / modulus) for limb in range(3)]
