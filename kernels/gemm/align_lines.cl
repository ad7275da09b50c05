// Copies the lines of one operand, or of two, so that they start on cache lines. The entries of a
// line are neighbours, and are moved as 16-bit units whatever their type. A work-item takes CHUNKS
// chunks of 16 bytes, and a warp takes neighbouring ones.
<%include file="/common/numbers.cl"/>
<%include file="/nvidia/shifted_copy.cl"/>

// Lengths and strides are in 16-bit units, and the copy's pitch in chunks.
typedef struct {
    long offset, member_stride, line_stride, length;
    uint lines_each, pitch, chunks, groups;
} Lines;

INLINE void copy_lines(global const ushort *from, Lines lines, global uint4 *to, uint group)
{
    Unshifted held[CHUNKS];
    uint shifts[CHUNKS];
    const uint first = group * CHUNKS * THREADS + get_local_id(0);
    #pragma unroll
    for (int i = 0; i < CHUNKS; i++) {
        const uint chunk = first + i * THREADS, line = chunk / lines.pitch;
        const uint member = line / lines.lines_each;
        const long position = 8L * (chunk - line * lines.pitch);
        global const ushort *source = from + lines.offset + member * lines.member_stride
                                    + (line - member * lines.lines_each) * lines.line_stride
                                    + position;
        shifts[i] = shift_of(source);
        const int units = chunk < lines.chunks ? clamp(lines.length - position, 0L, 8L) : 0;
        held[i] = load_unshifted(source, shifts[i], units);
    }
    #pragma unroll
    for (int i = 0; i < CHUNKS; i++)
        if (first + i * THREADS < lines.chunks)
            to[first + i * THREADS] = shifted(held[i], shifts[i], 8);
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void align_lines(global const ushort *first, Lines first_lines, global uint4 *first_copy,
                 global const ushort *second, Lines second_lines, global uint4 *second_copy)
{
    const uint group = get_group_id(0);
    if (group < first_lines.groups) copy_lines(first, first_lines, first_copy, group);
    else copy_lines(second, second_lines, second_copy, group - first_lines.groups);
}
