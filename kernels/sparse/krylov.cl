// The steps of a Krylov method, which `method` defines. A step NAME is a function that updates
// one vector of entries in each operand and adds to some dot products. If it has any, a second
// launch adds up the work-groups' parts in a fixed order, and gives them to `after_NAME`, which
// alone writes the scalars and the progress. With `counts_groups`, the last work-group to finish
// does that in place of the second launch.
//
// Once the status is other than RUNNING, no step changes anything. So the host may enqueue more
// iterations than turn out to be needed. Operands are padded with zeros to `length` vectors.
<%include file="/common/vectors.cl"/>
<%include file="/sparse/team_sum.cl"/>

// A step that goes through a basis is repeated for a few of its vectors at a time, from `first` on.
#define READING global const number *scalars, global const long *progress, long length, int first
#define WRITING global number *scalars, global long *progress, int first, const number *sums
#define EPSILON ${"DBL_EPSILON" if element.is_double else "FLT_EPSILON"}

// sum + conj(x) y, lane by lane
INLINE vector add_dot(vector sum, vector x, vector y)
{
    return times_add(conjugate_vector_if(true, x), y, sum);
}

% if element.is_complex:
INLINE bool is_finite(number x) { return isfinite(x.x) && isfinite(x.y); }
INLINE real magnitude(number x) { return hypot(x.x, x.y); }
% else:
INLINE bool is_finite(number x) { return isfinite(x); }
INLINE real magnitude(number x) { return fabs(x); }
% endif

// The first cause to stop is the one that the host sees.
INLINE void stop_if(bool condition, global long *progress, long status)
{
    if (condition && progress[STATUS] == RUNNING) progress[STATUS] = status;
}

INLINE number checked_quotient(number a, number b, global long *progress, long breakdown)
{
    const number quotient = divide(a, b);
    stop_if(is_zero(b), progress, breakdown);
    stop_if(!is_finite(b) || !is_finite(quotient), progress, NOT_FINITE);
    return quotient;
}

INLINE void end_iteration(global number *scalars, global long *progress, real residual)
{
    progress[ITERATIONS] += 1;
    scalars[RESIDUAL] = from_real(residual);
    stop_if(!isfinite(residual), progress, NOT_FINITE);
    stop_if(residual <= real_part(scalars[TARGET]), progress, CONVERGED);
}

% if counts_groups:
// Whether every other work-group has stored its parts. OpenCL 1.2 has no fence between groups.
INLINE bool is_last_group(volatile global uint *counter, local int *is_last)
{
    if (get_local_id(0) == 0) {
        asm volatile("membar.gl;" ::: "memory");
        *is_last = atomic_inc(counter) == get_num_groups(0) - 1;
        if (*is_last) *counter = 0;
        asm volatile("membar.gl;" ::: "memory");
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    return *is_last;
}
% endif

<%include file="/sparse/${method}.cl"/>

% for step in steps:
<% operands, room = [f"operand_{i}" for i in range(step.operands)], max(1, step.sums) %>
    % if step.concludes:
INLINE void finish_${step.name}(Team team, global number *scalars, global long *progress,
                                global const number *parts, int groups, int first)
{
    number sums[${room}] = {0};
    #pragma unroll 4
    for (int group = get_local_id(0); group < groups; group += THREADS) {
        % for i in range(step.sums):
        sums[${i}] += parts[(long)(first + ${i}) * groups + group];
        % endfor
    }
        % for i in range(step.sums):
    sums[${i}] = team_sum(team, sums[${i}]);
        % endfor
    if (get_local_id(0) == 0 && progress[STATUS] == RUNNING)
        after_${step.name}(scalars, progress, first, sums);
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void conclude_${step.name}(global number *scalars, global long *progress,
                           global const number *parts, long groups)
{
    DECLARE_TEAM(team, number, THREADS, 1);
    const int first = get_group_id(0) * ${step.sums};
        % if step.is_repeated:
    if (first > progress[COLUMN]) groups = 0;
        % endif
    finish_${step.name}(team, scalars, progress, parts, groups, first);
}
    % endif

    % if operands:
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void sweep_${step.name}(global number *scalars, global long *progress, global number *parts,
                        volatile global uint *counter, long length, long share,
                        ${", ".join(f"global vector *{each}" for each in operands)})
{
    DECLARE_TEAM(team, number, THREADS, 1);
    const long from = get_group_id(0) * share;
    const long end = progress[STATUS] == RUNNING ? min(from + share, length) : 0;
    const int last = ${"progress[COLUMN]" if step.is_repeated else 0};
    for (int first = 0; first <= last; first += ${room}) {
        vector sums[${room}] = {0};
        #pragma unroll 1
        for (long at = from + get_local_id(0); at < end; at += THREADS) {
        % for each in operands:
            PREFETCH_AHEAD(${each} + at);
        % endfor
            ${step.name}(scalars, progress, length, first, sums,
                         ${", ".join(f"{each} + at" for each in operands)});
        }
        % for i in range(step.sums):
        const number part_${i} = team_sum(team, sum_lanes(sums[${i}]));
        if (get_local_id(0) == 0)
            parts[(first + ${i}) * get_num_groups(0) + get_group_id(0)] = part_${i};
        % endfor
    }
        % if counts_groups and step.has_one_conclusion:
    local int is_last;
    if (is_last_group(counter, &is_last))
        finish_${step.name}(team, scalars, progress, parts, get_num_groups(0), 0);
        % endif
}
    % endif
% endfor
