// The software twin of a matrix instruction. The lanes of a warp put their shares together in local
// memory, and each then computes the sums that the instruction would leave it. All of a warp's
// fragments go at once, since a CPU's compiler is slow with many barriers.
<% shares = ("a", instruction.a, "M"), ("b", instruction.b, "N") %>

typedef ${instruction.sum_type} Sum;

typedef struct {
    Sum a[WARP_M][MATRIX_K], b[WARP_N][MATRIX_K];
} Twin;

#define WITH_MATRIX_LANES
#define DECLARE_TWIN(twin) local Twin twin[THREADS / MATRIX_LANES]

INLINE void multiply_fragments(local Twin *twin, const a_fragment *a, const b_fragment *b,
                               Sums sums[FRAGMENTS_M][FRAGMENTS_N])
{
    const uint lane = get_local_id(0) % MATRIX_LANES;
    twin += get_local_id(0) / MATRIX_LANES;
% for name, share, side in shares:
<% entries = share.runs * share.length %>
    // Any further lanes repeat these.
    if (lane * ${entries} < MATRIX_${side} * MATRIX_K)
        for (int i = 0; i < FRAGMENTS_${side}; i++) {
            const union { ${name}_fragment whole; ${name}_t entry[${entries}]; } own = {${name}[i]};
            for (int e = 0; e < ${share.runs}; e++) {
                local Sum *row = twin->${name}[i * MATRIX_${side} + ${name}_row(lane, e)];
                for (int t = 0; t < ${share.length}; t++)
                    row[${name}_term(lane, e) + t] =
                        decode_${name}(own.entry[e * ${share.length} + t]);
            }
        }
% endfor
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < FRAGMENTS_M; i++)
        for (int j = 0; j < FRAGMENTS_N; j++) {
            union { Sums whole; Sum sum[${instruction.sums}]; } own = {sums[i][j]};
            for (int e = 0; e < ${instruction.sums}; e++)
                for (int t = 0; t < MATRIX_K; t++)
                    own.sum[e] += twin->a[i * MATRIX_M + sum_row(lane, e)][t]
                                * twin->b[j * MATRIX_N + lane % MATRIX_N][t];
            sums[i][j] = own.whole;
        }
    barrier(CLK_LOCAL_MEM_FENCE);
}
