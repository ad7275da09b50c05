// One matrix instruction, from its description in matrix_instructions.py. With EMULATES, a
// software twin with the same lanes takes its place.
<%
    size = instruction.operand.size
    shares = ("a", instruction.a, "M"), ("b", instruction.b, "N")
    suffix = lambda count: count if count > 1 else ""
%>
#define MATRIX_M ${instruction.m}
#define MATRIX_N ${instruction.n}
#define MATRIX_K ${instruction.k}
#define MATRIX_LANES ${instruction.lanes}
#define FRAGMENTS_M (WARP_M / MATRIX_M)
#define FRAGMENTS_N (WARP_N / MATRIX_N)

typedef ${instruction.sum_type}${instruction.sums} Sums;

INLINE uint sum_row(uint lane, uint e) { return ${instruction.sum_row}; }

% for name, share, side in shares:
<%
    # A run is read in pieces of at most 16 bytes, since rows are aligned for no more.
    run_bytes = share.length * size
    part, part_bytes = ("uint", 4) if run_bytes >= 4 else ("ushort", 2)
    piece_bytes = min(16, run_bytes)
    pieces = [(e, at // size) for e in range(share.runs) for at in range(0, run_bytes, piece_bytes)]
%>
typedef ${part}${suffix(share.runs * run_bytes // part_bytes)} ${name}_fragment;
typedef ${part}${suffix(piece_bytes // part_bytes)} ${name}_piece;

INLINE uint ${name}_row(uint lane, uint e) { return ${share.row}; }
INLINE uint ${name}_term(uint lane, uint e) { return ${share.term}; }

// This is a lane's share of the block whose first entry is at `corner`.
INLINE ${name}_fragment load_${name}_fragment(local const Entry *corner, uint lane)
{
    return (${name}_fragment)(
    % for e, at in pieces:
        ${"," * bool(loop.index)}*(local const ${name}_piece *)(
            corner + ${name}_row(lane, ${e}) * PITCH + ${name}_term(lane, ${e}) + ${at})
    % endfor
    );
}
% endfor

% if emulates:
<%include file="/gemm/matrix_twin.cl"/>
% else:
${instruction.preamble}
#define WITH_MATRIX_LANES ${instruction.attribute}
#define DECLARE_TWIN(twin) const int twin = 0

INLINE Sums multiply_add(a_fragment a, b_fragment b, Sums c)
{
    return ${instruction.call};
}

INLINE void multiply_fragments(int twin, const a_fragment *a, const b_fragment *b,
                               Sums sums[FRAGMENTS_M][FRAGMENTS_N])
{
    EACH(i, FRAGMENTS_M) EACH(j, FRAGMENTS_N) sums[i][j] = multiply_add(a[i], b[j], sums[i][j]);
}
% endif
