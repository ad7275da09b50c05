// A warp's largest magnitude by `redux.sync`, from compute capability 8.0 on.

INLINE uint warp_largest(uint x)
{
    asm volatile("redux.sync.max.u32 %0, %0, 0xffffffff;" : "+r"(x));
    return x;
}

// `index` becomes the least of those that came with that magnitude. Its bits are ordered as it is.
INLINE real warp_argmax(real magnitude, int *index)
{
    union { real value; uint words[sizeof(real) / 4]; } key = {magnitude};
    bool is_leading = true;
    #pragma unroll
    for (int word = sizeof(real) / 4 - 1; word >= 0; word--) {
        const uint largest = warp_largest(is_leading ? key.words[word] : 0);
        is_leading &= key.words[word] == largest;
        key.words[word] = largest;
    }
    *index = INT_MAX - warp_largest(is_leading ? INT_MAX - *index : 0);
    return key.value;
}
