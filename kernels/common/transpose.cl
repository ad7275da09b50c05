## Defines NAME(block), which transposes WIDTH vectors of WIDTH numbers in registers. The vectors
## have the C type `vector`, and each number has `parts` components.
<%def name="define_transpose(name, vector, parts)">
<%
    def lane(row, index):
        own = range(index * parts, (index + 1) * parts)
        return f"{row}.s" + "".join(f"{part:x}" for part in own)

    def upper_row(span):
        return ", ".join(lane("b", i - span) if i & span else lane("a", i) for i in range(width))

    def lower_row(span):
        return ", ".join(lane("b", i) if i & span else lane("a", i + span) for i in range(width))
%>

// Each stage swaps the off-diagonal quarters of every square of twice its span.
INLINE void ${name}(${vector} block[WIDTH])
{
% for span in [span for span in (1, 2, 4, 8) if span < width]:
    #pragma unroll
    for (int row = 0; row < WIDTH; row++) {
        if (row & ${span}) continue;
        const ${vector} a = block[row], b = block[row + ${span}];
        block[row] = (${vector})(${upper_row(span)});
        block[row + ${span}] = (${vector})(${lower_row(span)});
    }
% endfor
}
</%def>
