#ifndef HAS_DIVISOR
#define HAS_DIVISOR

// A divisor with its magic multiplier and shift. `divisor` in core/windows.py fills this in.
typedef struct {
    uint value, multiplier, shift;
} Divisor;

// This multiplication is far quicker than a division, and is exact for n below 2^31.
INLINE uint quotient(uint n, Divisor divisor)
{
    return (ulong)n * divisor.multiplier >> divisor.shift;
}

#endif
