#ifndef HAS_DIVISOR
#define HAS_DIVISOR

// `divisor` in windows.py fills this in.
typedef struct {
    uint value, multiplier, shift;
} Divisor;

// Far quicker than a division, and exact below 2^31.
INLINE uint quotient(uint n, Divisor divisor) { return (ulong)n * divisor.multiplier >> divisor.shift; }

#endif
