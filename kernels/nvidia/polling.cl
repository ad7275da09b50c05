// For work-groups that wait for each other. A fault must end in an error, and not in a hung card.

// These polls take many seconds.
#define MOST_POLLS (1 << 26)

INLINE void count_poll(int *polls)
{
    if (++*polls == MOST_POLLS) asm volatile("trap;");
}

// OpenCL's own fences order memory only within a work-group.
INLINE void fence_device(void) { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }
