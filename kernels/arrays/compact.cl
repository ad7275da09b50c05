// Lists the indices of a mask's true entries. Each work-item counts those of one PIECE, the counts
// are scanned into `ends`, and it then writes the indices of its piece.
#define IS_SET(i) (mask[offset + (i) * (IS_DENSE ? 1 : stride)] != 0)

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void count(global const uchar *mask, long offset, long stride, long n, global long *ends)
{
    const long begin = get_global_id(0) * PIECE, end = min(n, begin + PIECE);
    if (begin >= n) return;
    uint total = 0;
    for (long i = begin; i < end; i++) total += IS_SET(i);
    ends[get_global_id(0)] = total;
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void place(global const uchar *mask, long offset, long stride, long n, global const long *ends,
           global long *places, long places_offset, long room)
{
    const long piece = get_global_id(0);
    if (piece * PIECE >= n) return;
    const long end = min(room, ends[piece]);
    for (long i = piece * PIECE, next = piece ? ends[piece - 1] : 0; next < end; i++) {
        // A CPU would mispredict this branch, so it writes each index until a true one stays.
        if (THREADS == 1 || IS_SET(i)) places[places_offset + next] = i;
        next += IS_SET(i);
    }
}
