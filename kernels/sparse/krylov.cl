// The steps of a Krylov method, which `method` defines. A step NAME is a function that updates
// one vector of entries in each operand and adds to some dot products. If it has any, a second
// launch adds up the work-groups' parts in a fixed order, and gives them to `after_NAME`, which
// alone writes the scalars and the progress.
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

<%include file="/sparse/${method}.cl"/>

% for step in steps:
<% operands = [f"operand_{i}" for i in range(step.operands)] %>
    % if operands:
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void sweep_${step.name}(global const number *restrict scalars, global const long *restrict progress,
                        global number *restrict parts, long length, long share,
                        ${", ".join(f"global vector *{each}" for each in operands)})
{
    DECLARE_TEAM(team, number, THREADS, 1);
    const long from = get_group_id(0) * share;
    const long end = progress[STATUS] == RUNNING ? min(from + share, length) : 0;
    const int last = ${"progress[COLUMN]" if step.is_repeated else 0};
    for (int first = 0; first <= last; first += ${max(1, step.sums)}) {
        vector sums[${max(1, step.sums)}] = {0};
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
}
    % endif

    % if step.concludes:
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void conclude_${step.name}(global number *scalars, global long *progress,
                           global const number *parts, long groups)
{
    DECLARE_TEAM(team, number, THREADS, 1);
    const int first = get_group_id(0) * ${step.sums};
    const long count = ${"first > progress[COLUMN] ? 0 : " if step.is_repeated else ""}groups;
    number sums[${max(1, step.sums)}] = {0};
    #pragma unroll 4
    for (int group = get_local_id(0); group < count; group += THREADS) {
        % for i in range(step.sums):
        sums[${i}] += parts[(first + ${i}) * groups + group];
        % endfor
    }
        % for i in range(step.sums):
    sums[${i}] = team_sum(team, sums[${i}]);
        % endfor
    if (get_local_id(0) == 0 && progress[STATUS] == RUNNING)
        after_${step.name}(scalars, progress, first, sums);
}
    % endif
% endfor
