## Defines NAME(words, key), which replaces a counter of four words by its random bits, in each of
## `lanes` lanes. This is Philox4x32-10, by Salmon, Moraes, Dror and Shaw (2011).
<%def name="define_philox(name, lanes)">
<%
    n = lanes if lanes > 1 else ""
    # A CPU multiplies the low halves of 64-bit lanes, so a vector's words stay in those throughout.
    held = f"ulong{n}" if lanes > 1 else "uint"
%>
INLINE void ${name}(uint${n} words[4], ulong key)
{
    ${held} own[4];
    EACH(i, 4) own[i] = convert_${held}(words[i]);
    EACH(round, 10) {
        const uint low_key = (uint)key + round * 0x9E3779B9u;
        const uint high_key = (uint)(key >> 32) + round * 0xBB67AE85u;
        const ulong${n} first = (own[0] & 0xFFFFFFFFUL) * 0xD2511F53UL;
        const ulong${n} second = (own[2] & 0xFFFFFFFFUL) * 0xCD9E8D57UL;
        own[0] = convert_${held}(second >> 32) ^ own[1] ^ (${held})(low_key);
        own[1] = convert_${held}(second);
        own[2] = convert_${held}(first >> 32) ^ own[3] ^ (${held})(high_key);
        own[3] = convert_${held}(first);
    }
    EACH(i, 4) words[i] = convert_uint${n}(own[i]);
}
</%def>
