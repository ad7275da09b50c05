// The epilogue of the tensor-core kernels, whose sums are scattered over a warp's lanes. The warp
// puts 16 x PATCH_COLUMNS of them in local memory, and from there they go through the store seam as
// whole vectors.

#define PATCH_ACROSS (PATCH_COLUMNS / WIDTH)
#define PATCH_VECTORS ((16 * PATCH_ACROSS + 31) / 32)

// Row r of the patch is row `top + r % 8 * row_step + r / 8 * half_step` of C.
#define PATCH_ARGUMENTS \
    Output c, local const number *patch, int top, int row_step, int half_step, int left

// The two ways to write a patch entry by entry. Neighbouring lanes take neighbours, so the stores
// coalesce.
#define ENTRY_ROW(i) ((get_local_id(0) % 32 + 32 * (i)) / PATCH_COLUMNS)
#define ENTRY_COLUMN(i) ((get_local_id(0) % 32 + 32 * (i)) % PATCH_COLUMNS)
#define ROW_IN_C(r) (top + (int)((r) % 8 * row_step + (r) / 8 * half_step))

INLINE void write_entries(PATCH_ARGUMENTS)
{
    if (top >= c.rows || left >= c.columns) return;
    #pragma unroll 2
    for (uint i = 0; i < PATCH_COLUMNS / 2; i++) {
        const uint r = ENTRY_ROW(i), j = ENTRY_COLUMN(i);
        write_entry(c, ROW_IN_C(r), left + (int)j, patch[r * PATCH_PITCH + j]);
    }
}

// This is for a full C that is not read. As constants, those take most of the work out of an entry.
INLINE void overwrite_entries(PATCH_ARGUMENTS)
{
    const int rows = c.rows, columns = c.columns;
    c.flags = 0;
    c.beta = ZERO;
    c.rows = c.columns = LONG_MAX;
    number entries[PATCH_COLUMNS / 2];
    #pragma unroll
    for (uint i = 0; i < PATCH_COLUMNS / 2; i++)
        entries[i] = patch[(uint)ENTRY_ROW(i) * PATCH_PITCH + (uint)ENTRY_COLUMN(i)];
    #pragma unroll
    for (uint i = 0; i < PATCH_COLUMNS / 2; i++) {
        const int row = ROW_IN_C((uint)ENTRY_ROW(i)), column = left + (int)ENTRY_COLUMN(i);
        if (row < rows && column < columns) write_entry(c, row, column, entries[i]);
    }
}

INLINE void write_patch(PATCH_ARGUMENTS)
{
    const uint lane = get_local_id(0) % 32;
    #define PATCH_ROW(i) ((lane + 32 * (i)) / PATCH_ACROSS)
    #define PATCH_COLUMN(i) ((lane + 32 * (i)) % PATCH_ACROSS * WIDTH)
    #define PLACE(i) \
        top + PATCH_ROW(i) % 8 * row_step + PATCH_ROW(i) / 8 * half_step, left + PATCH_COLUMN(i)
    #define SUMS(i) *(local const vector *)(patch + PATCH_ROW(i) * PATCH_PITCH + PATCH_COLUMN(i))

    sync_warp();
% if context.get("stores_entries"):
    if (!c.flags && is_zero(c.beta)) {
        overwrite_entries(c, patch, top, row_step, half_step, left);
% else:
    if (is_whole_block(c, top, 7 * row_step + half_step + 1, left, PATCH_COLUMNS)) {
        vector previous[PATCH_VECTORS];
        #pragma unroll
        for (int i = 0; i < PATCH_VECTORS; i++)
            if (PATCH_ROW(i) < 16) previous[i] = previous_vector(c, PLACE(i));
        #pragma unroll
        for (int i = 0; i < PATCH_VECTORS; i++)
            if (PATCH_ROW(i) < 16) write_whole_vector(c, PLACE(i), SUMS(i), previous[i]);
    } else if ((c.flags & (VECTORS | TRIANGLE)) == VECTORS) {
        #pragma unroll 1
        for (int i = 0; i < PATCH_VECTORS; i++)
            if (PATCH_ROW(i) < 16) write_vector(c, PLACE(i), SUMS(i));
% endif
    } else {
        write_entries(c, patch, top, row_step, half_step, left);
    }
    sync_warp();
}
