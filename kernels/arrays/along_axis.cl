// Reduces an array of shape (outer, n, inner) along n, or takes its softmax along n.
//
// A work-item's lanes lie along whichever axis is dense in memory: along n with ALONG_N, and else
// along the inner axis. `shares` work-items share each line, and a reduction may also be cut into
// `slices`, whose results a second launch reduces.
<%include file="/common/vectors.cl"/>
<%include file="/level1/strided.cl"/>
<%namespace file="/common/storage.cl" import="storage"/>
${storage("output", output)}
% if threads > 1:
<%include file="/common/subgroup_exchange.cl"/>
% endif

#define SUM 0
#define PROD 1
#define MIN 2
#define MAX 3

// A NaN wins every comparison, as in numpy.
#define COMBINE(how, a, b)                                                                \
    (how == SUM ? a + b : how == PROD ? a * b : how == MIN ? ((a < b) | (a != a) ? a : b) \
                                                           : ((a > b) | (a != a) ? a : b))
#define IDENTITY(how) (how == SUM ? 0 : how == PROD ? 1 : how == MIN ? INFINITY : -INFINITY)

typedef struct {
    long offset, outer_stride, stride, inner_stride;
} Place;

typedef struct {
    local vector *exchange;
% if threads > 1:
    clblas_sub_group sub_group;
% endif
    // The work-items of one line are `gap` apart.
    uint shares, gap;
} Team;

// Combines the vectors of a team, which shares one line. Each of its work-items gets the result.
INLINE vector combine_team(Team team, int how, vector own)
{
    Lanes lanes = {own};
    #pragma unroll
    for (int span = ALONG_N ? WIDTH / 2 : 0; span > 0; span /= 2)
        #pragma unroll
        for (int w = 0; w < span; w++)
            lanes.lane[w] = COMBINE(how, lanes.lane[w], lanes.lane[w + span]);
    own = lanes.whole;
% if threads > 1:
    const uint thread = get_local_id(0);
    for (uint distance = team.gap; distance < team.gap * team.shares; distance *= 2) {
        union { vector whole; uint words[sizeof(vector) / 4]; } other = {own};
#if defined(CLBLAS_EXTENSION_SHUFFLE) || defined(CLBLAS_NVIDIA_SUB_GROUPS)
        if (distance < clblas_max_size(team.sub_group)) {
            #pragma unroll
            for (int i = 0; i < sizeof(real) / 4 * (ALONG_N ? 1 : WIDTH); i++)
                other.words[i] = clblas_shuffle_uint(team.sub_group, other.words[i],
                                                     clblas_lane(team.sub_group) ^ distance);
        } else
#endif
        {
            team.exchange[thread] = own;
            barrier(CLK_LOCAL_MEM_FENCE);
            other.whole = team.exchange[thread ^ distance];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        own = COMBINE(how, own, other.whole);
    }
% endif
    lanes.whole = own;
    return ALONG_N ? splat(lanes.lane[0]) : own;
}

// A work-item's view of its line: `length` entries along n, of `lanes` neighbouring lines.
typedef struct {
    long length, lanes;
    bool dense;
} Line;

INLINE bool is_whole(Line line, long i)
{
    return line.dense && (ALONG_N ? i + WIDTH <= line.length : line.lanes >= WIDTH);
}

INLINE vector read(global const input_t *x, Place from, Line line, long i, real pad)
{
    if (is_whole(line, i)) return load_input_vector(x + i * from.stride);
    return ALONG_N ? gather(x, from.stride, line.length, i, 1, pad)
                   : gather(x + i * from.stride, from.inner_stride, line.lanes, 0, 1, pad);
}

INLINE void write(global output_t *y, long stride, long count, bool whole, vector values)
{
    const Lanes lanes = {values};
    if (whole) store_output_vector(y, values);
    else
        #pragma unroll
        for (int w = 0; w < WIDTH; w++)
            if (w < count) store_output(y + w * stride, lanes.lane[w]);
}

INLINE vector reduce_line(global const input_t *x, Place from, Line line, long i, long step,
                          int how)
{
    vector chains[UNROLL];
    #pragma unroll
    for (int u = 0; u < UNROLL; u++) chains[u] = IDENTITY(how);
    for (; i + (UNROLL - 1) * step < line.length && is_whole(line, i + (UNROLL - 1) * step);
         i += UNROLL * step)
        #pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            PREFETCH_AHEAD(x + (i + u * step) * from.stride);
            const vector values = load_input_vector(x + (i + u * step) * from.stride);
            chains[u] = COMBINE(how, chains[u], values);
        }
    #pragma unroll 2
    for (; i < line.length; i += step) {
        const vector values = read(x, from, line, i, IDENTITY(how));
        chains[0] = COMBINE(how, chains[0], values);
    }
    #pragma unroll
    for (int u = 1; u < UNROLL; u++) chains[0] = COMBINE(how, chains[0], chains[u]);
    return chains[0];
}

// A reduction writes slice s where position s along n would be.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void along_axis(global const input_t *x_buffer, Place from, global output_t *y_buffer, Place to,
                long outer, long n, long inner, long dense, long shares, long slices,
                long slice_length, long rounds)
{
    local vector exchange[THREADS];
    const uint thread = get_local_id(0), teams = THREADS / (uint)shares;
% if threads > 1:
    CLBLAS_SUB_GROUP(sub_group, THREADS);
% endif
    const Team team = {exchange, ${"sub_group, " * (threads > 1)}shares, ALONG_N ? 1 : teams};
    const uint share = ALONG_N ? thread % team.shares : thread / teams;
    const long across = ALONG_N ? inner : (inner + WIDTH - 1) / WIDTH;
    const long begin = share * (ALONG_N ? WIDTH : 1), step = shares * (ALONG_N ? WIDTH : 1);

    const long index =
        get_group_id(0) * rounds * teams + (ALONG_N ? thread / team.shares : thread % teams);
    long column = index % across, slice = index / across % slices, row = index / across / slices;
    for (int round = 0; round < rounds; round++) {
        const long lane = ALONG_N ? column : column * WIDTH;
        const Line line =
            {row < outer ? min(slice_length, n - slice * slice_length) : 0, inner - lane, dense};
        global const input_t *x = x_buffer + from.offset + row * from.outer_stride
                                + slice * slice_length * from.stride + lane * from.inner_stride;
        global output_t *y = y_buffer + to.offset + row * to.outer_stride + slice * to.stride
                           + lane * to.inner_stride;
% if kind == "softmax":
        const vector largest =
            combine_team(team, MAX, reduce_line(x, from, line, begin, step, MAX));
        // This is Kahan summation, because a plain sum loses accuracy on a long line.
        vector sum = 0, lost = 0;
        for (long i = begin; i < line.length; i += step) {
            const vector term = exp(read(x, from, line, i, -INFINITY) - largest) - lost,
                         next = sum + term;
            lost = (next - sum) - term;
            sum = next;
        }
        const vector scale = 1 / combine_team(team, SUM, sum);
        for (long i = begin; i < line.length; i += step)
            write(y + i * to.stride, ALONG_N ? to.stride : to.inner_stride,
                  ALONG_N ? line.length - i : line.lanes, is_whole(line, i),
                  exp(read(x, from, line, i, -INFINITY) - largest) * scale);
% else:
        const vector result = combine_team(
            team, ${kind.upper()}, reduce_line(x, from, line, begin, step, ${kind.upper()}));
        if (share == 0 && row < outer) {
            // Rusticl 22 drops the store from `write`'s loop when the count is the constant 1.
            if (ALONG_N) store_output(y, ((Lanes){result}).lane[0]);
            else write(y, to.inner_stride, line.lanes,
                       LOOSE_VECTORS && to.inner_stride == 1 && line.lanes >= WIDTH, result);
        }
% endif
        // Only a work-group of one takes several rounds.
        if (++column == across) {
            column = 0;
            if (++slice == slices) slice = 0, row++;
        }
    }
}
