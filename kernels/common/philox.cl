## Defines NAME(words, key), which replaces a counter of four words by its random bits, in each of
## `lanes` lanes. This is Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers:
## as easy as 1, 2, 3" (2011).
<%def name="define_philox(name, lanes)">
<% n = lanes if lanes > 1 else "" %>
INLINE void ${name}(uint${n} words[4], ulong key)
{
    #pragma unroll
    for (uint round = 0; round < 10; round++) {
        const ulong${n} first = convert_ulong${n}(words[0]) * 0xD2511F53UL;
        const ulong${n} second = convert_ulong${n}(words[2]) * 0xCD9E8D57UL;
        words[0] = convert_uint${n}(second >> 32) ^ words[1] ^ ((uint)key + round * 0x9E3779B9u);
        words[1] = convert_uint${n}(second);
        words[2] = convert_uint${n}(first >> 32) ^ words[3] ^ ((uint)(key >> 32) + round * 0xBB67AE85u);
        words[3] = convert_uint${n}(first);
    }
}
</%def>
