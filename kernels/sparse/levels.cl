// ILU(0) and its triangular solves, by level scheduling. The factors are one CSR matrix of 2 n
// tasks: the rows of L without their ones, and then the rows of U, whose diagonal comes first. Each
// half is sorted by level, and a task depends only on those of earlier levels.
//
// A launch has one level, of which each work-group takes `share` tasks; or else it has one
// work-group, which goes through a chain of levels with a barrier after each.
<%include file="/common/numbers.cl"/>
<%include file="/sparse/team_sum.cl"/>

#define LEVEL_ARGUMENTS                                                                    \
    long first_level, long end_level, long share,                                          \
    global const int *restrict level_starts, long level_starts_offset,                     \
    global const int *restrict rows, long rows_offset,                                     \
    global const int *restrict starts, long starts_offset,                                 \
    global const int *restrict columns, long columns_offset

#define OPEN_LEVELS                                                                        \
    level_starts += level_starts_offset, rows += rows_offset, starts += starts_offset;     \
    columns += columns_offset, values += values_offset

// A team of LANES work-items takes each task.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void solve(LEVEL_ARGUMENTS, global const number *restrict values, long values_offset, long n,
           global const number *b, long b_offset, long b_stride,
           global number *x, long x_offset, long x_stride)
{
    OPEN_LEVELS;
    DECLARE_TEAM(team, number, LANES, 1);
    b += b_offset, x += x_offset;
    const int lane = get_local_id(0) % LANES;
    for (int level = first_level; level < end_level; level++) {
        const long begin = level_starts[level] + get_group_id(0) * share;
        const long end = min(begin + share, (long)level_starts[level + 1]);
        const bool is_upper = begin >= n;
        for (long first = begin; first < end; first += THREADS / LANES) {
            const long task = first + get_local_id(0) / LANES;
            const int from = task < end ? starts[task] : 0, to = task < end ? starts[task + 1] : 0;
            const bool writes = task < end && lane == 0;
            const int row = writes ? rows[task] : 0;
            const number given = !writes ? ZERO : is_upper ? x[row * x_stride] : b[row * b_stride];
            const number pivot = writes && is_upper ? values[from] : ONE;
            number sum = ZERO;
            for (int at = from + is_upper + lane; at < to; at += LANES)
                sum += times(values[at], x[columns[at] * x_stride]);
            sum = team_sum(team, sum);
            if (writes) x[row * x_stride] = is_upper ? divide(given - sum, pivot) : given - sum;
        }
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
}

// The first place from `low` up to `high` whose column is at least this one.
INLINE int search(global const int *columns, int low, int high, int column)
{
    while (low < high) {
        const int middle = low + (high - low) / 2;
        if (columns[middle] < column) low = middle + 1;
        else high = middle;
    }
    return low;
}

// Takes `factor` times the entries `other` from the entries `own`, in the columns that both have.
// It searches the longer range, so that a dense row does not make the work quadratic.
INLINE void eliminate(global const int *columns, global number *values, number factor, int own,
                      int own_end, int other, int other_end)
{
    const bool searches_own = own_end - own > other_end - other;
    while (own < own_end && other < other_end) {
        if (searches_own) own = search(columns, own, own_end, columns[other]);
        else other = search(columns, other, other_end, columns[own]);
        if (own < own_end && other < other_end && columns[own] == columns[other])
            values[own] -= times(factor, values[other]);
        if (searches_own) other++;
        else own++;
    }
}

// In place, by the levels of L, with a work-item for each row. `upper_tasks` finds a row of U.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void factor(LEVEL_ARGUMENTS, global number *values, long values_offset,
            global const int *restrict upper_tasks, long upper_tasks_offset)
{
    OPEN_LEVELS;
    upper_tasks += upper_tasks_offset;
    for (int level = first_level; level < end_level; level++) {
        const long begin = level_starts[level] + get_group_id(0) * share;
        const long end = min(begin + share, (long)level_starts[level + 1]);
        for (long task = begin + get_local_id(0); task < end; task += THREADS) {
            const int lower_end = starts[task + 1], upper = upper_tasks[rows[task]];
            for (int at = starts[task]; at < lower_end; at++) {
                const int other = upper_tasks[columns[at]];
                const int pivot = starts[other], other_end = starts[other + 1];
                const number factor = values[at] = divide(values[at], values[pivot]);
                eliminate(columns, values, factor, at + 1, lower_end, pivot + 1, other_end);
                eliminate(columns, values, factor, starts[upper], starts[upper + 1], pivot + 1,
                          other_end);
            }
        }
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
}
