// The self-check of a static local array of ENTRIES words. Each work-group fills it with numbers of
// its own, and each work-item counts the wrong ones among those that others wrote.

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void count_wrong(global float *counts)
{
    local uint words[ENTRIES];
    const uint first = get_group_id(0) * ENTRIES;
    for (int at = get_local_id(0); at < ENTRIES; at += THREADS) words[at] = first + at;
    barrier(CLK_LOCAL_MEM_FENCE);
    int wrong = 0;
    for (int at = ENTRIES - 1 - (int)get_local_id(0); at >= 0; at -= THREADS)
        wrong += words[at] != first + at;
    counts[get_global_id(0)] = wrong;
}
