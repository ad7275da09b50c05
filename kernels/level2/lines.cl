// A full, triangular, banded or packed matrix as lines: its rows or its columns, whichever memory
// runs along. `Lines.layout` in lines.py fills this in.
<%namespace file="/common/storage.cl" import="storage"/>
${storage("input", element)}
${storage("operand", operand)}

typedef struct {
    long offset, step, curve, stride;
    long count, length;
    // Line l has the positions from l - before to l + after.
    long before, after;
    long flags, are_rows;
} Lines;

// Where position 0 of a line is, or would be if the line had one.
INLINE long line_start(Lines a, long line)
{
    return a.offset + line * a.step + line * (line + 1) / 2 * a.curve;
}

INLINE long first_position(Lines a, long line) { return max(0L, line - a.before); }
INLINE long end_position(Lines a, long line) { return min(a.length, line + a.after + 1); }
INLINE long first_line(Lines a, long position) { return max(0L, position - a.after); }
INLINE long end_line(Lines a, long position) { return min(a.count, position + a.before + 1); }

// Returns this work-group's band of lines, if `spans` groups share each. A CPU's driver gives each
// core a run of work-groups, so there a triangle's long and short bands alternate.
INLINE uint own_band(uint spans)
{
    const uint turn = get_group_id(0) / spans, bands = get_num_groups(0) / spans;
    return !LOOSE_VECTORS ? turn : turn % 2 ? bands - 1 - turn / 2 : turn / 2;
}

// Whether stored entries are conjugated where their line acts as a row, or else as a column.
INLINE bool conjugates(Lines a, bool as_rows)
{
    return (bool)(a.flags & CONJUGATE) != ((a.flags & HERMITIAN) && as_rows != (bool)a.are_rows);
}

INLINE bool acts_as_rows(Lines a) { return a.are_rows || (a.flags & MIRRORED); }
INLINE bool acts_as_columns(Lines a) { return !a.are_rows || (a.flags & MIRRORED); }

INLINE number diagonal_entry(global const input_t *entries, Lines a, long i)
{
    if (a.flags & UNIT) return ONE;
    const number entry = load_input(entries + line_start(a, i) + i * a.stride);
    return a.flags & HERMITIAN ? from_real(real_part(entry))
                               : conjugate_if(a.flags & CONJUGATE, entry);
}
