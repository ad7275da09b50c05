// x[key] = f(x[key], y[i]) for each of `count` keys, where x and y have rows of `columns` entries.
// No two work-items update one entry, so the result repeats bit for bit.
//
// A work-group of one owns some rows of x, and goes through all the keys in their order. Larger
// groups get the keys sorted, and a work-item for each entry of y. With a `block`, the first entry
// of each run of equal keys in each block takes in the others, which are `gap` apart. A last launch
// with no block applies what is left of each run to x.
<%namespace file="/common/exact.cl" import="exact, conversion"/>
<%namespace file="/common/steps.cl" import="define_steps"/>
<%include file="/arrays/axes.cl"/>
${exact("entry", element)}
${conversion("as_operand", element, formula.operands[0])}
${define_steps({"applied": (formula, element)}, 1)}

enum { X, Y };

INLINE entry_value folded(entry_value total, global const entry_t *y)
{
    return applied(as_operand(total)${", as_operand(load_entry(y))" * (len(formula.operands) - 1)});
}

#define KEY(i) keys[keys_offset + (i) * keys_stride]

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void fold(global entry_t *x, global entry_t *y, Axes axes, long x_step, long y_step,
          global const ${key.c_type} *keys, long keys_offset, long keys_stride, long count, long n,
          long columns, global uint *fault,
% if threads == 1:
          long rows_each)
{
    if (get_global_id(0) >= get_global_size(0)) return;
    const long first = get_group_id(0) * rows_each;
    const Axis inner = axes.inner;
    bool is_outside = false;
    for (long line = 0; line * inner.length < columns; line++) {
        const Places start = start_of_row(axes, line);
        for (long i = 0; i < count; i++) {
            const ulong row = KEY(i) < 0 ? KEY(i) + n : KEY(i);
            is_outside |= row >= n;
            if (row >= n || row - first >= rows_each) continue;
            global entry_t *to = x + start.in[X] + (long)row * x_step;
            global const entry_t *from = y + start.in[Y] + i * y_step;
            if (inner.length == 1) store_entry(to, folded(load_entry(to), from));
            else for (long j = 0; j < inner.length; j++) {
                global entry_t *entry = to + j * inner.stride.in[X];
                store_entry(entry, folded(load_entry(entry), from + j * inner.stride.in[Y]));
            }
        }
    }
    if (is_outside && fault) atomic_or(fault, 1u);
}
% else:
          long gap, long block)
{
    const long i = get_global_id(0) / columns, column = get_global_id(0) - i * columns;
    if (i >= count) return;
    const long row = KEY(i);
    if (row < 0 && fault) atomic_or(fault, 1u);
    if (row < 0 || (i && KEY(i - 1) == row && !(block && i % block == 0))) return;

    const long line = column / axes.inner.length;
    const Places at =
        advanced(start_of_row(axes, line), axes.inner, column - line * axes.inner.length);
    y += at.in[Y];
    global entry_t *to = block ? y + i * y_step : x + at.in[X] + row * x_step;
    entry_value total = block ? load_entry(to) : folded(load_entry(to), y + i * y_step);
    const long end = block ? min(count, (i / block + 1) * block) : count;
    for (long j = (i / gap + 1) * gap; j < end && KEY(j) == row; j += gap)
        total = folded(total, y + j * y_step);
    store_entry(to, total);
}
% endif
