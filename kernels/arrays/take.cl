// Moves entries between an array `x`, at positions that `indices` give along one of its axes, and
// an array `y`. Entries are only bytes here, and they travel in the widest `unit` that fits.
//
// Rows are cut into pieces of `span` units. A team of 2^team_shift work-items takes a piece, and
// a work-group does so `rounds` times.
<%include file="/arrays/axes.cl"/>

typedef ${{1: "uchar", 2: "ushort", 4: "uint", 8: "uint2", 16: "uint4"}[unit_bytes]} unit;
typedef ${index.c_type} index_t;

// The place in ORDER counts the indices in C order.
enum { Y, X, INDICES, ORDER };

// It is `n` or more for an index that is out of range.
INLINE ulong position_of(index_t index, long n) { return index < 0 ? index + n : index; }

#define PLACE_IN_X(i) (at[i].in[X] + (long)position[i] * x_step)

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void move(global unit *x, global unit *y, global const index_t *indices, global uint *last_writers,
          global uint *fault, Axes axes, long n, long x_step, long pieces, long in_row, long span,
          long team_shift, long rounds)
{
    const int item = get_local_id(0), team = 1 << team_shift;
    for (long round = 0; round < rounds; round++) {
        const ulong piece = ((get_group_id(0) * rounds + round) * THREADS + item) >> team_shift;
        if (piece >= pieces) return;
        const ulong row = piece / in_row;
        const long begin = (piece - row * in_row) * span;
        const long end = min(begin + span, axes.inner.length);
        const Places start = start_of_row(axes, row);

        for (long first = begin + (item & (team - 1)); first < end; first += UNROLL * team) {
            // Each stage has a loop of its own, so that its loads are in flight together.
            Places at[UNROLL];
            ulong position[UNROLL];
            #pragma unroll
            for (int i = 0; i < UNROLL; i++) {
                at[i] = advanced(start, axes.inner, first + i * team);
                const bool exists = first + i * team < end;
                position[i] = exists ? position_of(indices[at[i].in[INDICES]], n) : n;
            }
            bool is_outside = false;
            #pragma unroll
            for (int i = 0; i < UNROLL; i++)
                is_outside |= first + i * team < end && position[i] >= n;
            if (is_outside && fault) atomic_or(fault, 1u);
% if action == "take":
            unit values[UNROLL];
            #pragma unroll
            for (int i = 0; i < UNROLL; i++)
                values[i] = position[i] < n ? x[PLACE_IN_X(i)] : (unit)(0);
            #pragma unroll
            for (int i = 0; i < UNROLL; i++)
                if (first + i * team < end) y[at[i].in[Y]] = values[i];
% elif action == "put":
            unit values[UNROLL];
            #pragma unroll
            for (int i = 0; i < UNROLL; i++) {
                if (last_writers && position[i] < n && last_writers[position[i]] != at[i].in[ORDER])
                    position[i] = n;
                values[i] = position[i] < n ? y[at[i].in[Y]] : (unit)(0);
            }
            #pragma unroll
            for (int i = 0; i < UNROLL; i++)
                if (position[i] < n) x[PLACE_IN_X(i)] = values[i];
% else:
            #pragma unroll
            for (int i = 0; i < UNROLL; i++) {
                if (position[i] >= n) continue;
    % if action == "clear":
                atomic_xchg(last_writers + position[i], 0u);
    % else:
                atomic_max(last_writers + position[i], (uint)at[i].in[ORDER]);
    % endif
            }
% endif
        }
    }
}
