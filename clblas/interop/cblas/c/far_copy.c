/* Shares a copy among threads, if each of its entries lies on a page of its own.
 *
 * numpy transposes a matrix for LAPACK with one such copy for each column. One core misses its TLB
 * on every entry, and takes ten times as long as a GPU does over the factorisation. In a team, each
 * core keeps the same rows from one column to the next, and their pages fit its TLB.
 *
 * The helpers start during a run of such copies, spin between them, and end soon after the last.
 */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

#include "library.h"

enum { LARGEST_TEAM = 16, CACHE_LINE = 64 };
/* A run has so many copies, with no longer a pause between two of them. */
enum { SHORTEST_RUN = 16, PAUSE_NANOSECONDS = 2000000 };

typedef enum { FINISHED, OFFERED, TAKEN } Progress;

static struct Share {
    _Alignas(CACHE_LINE) _Atomic Progress progress;
    _Atomic bool has_helper;
    FarCopy copy;
} shares[LARGEST_TEAM];

/* The caller that holds this owns the rest. */
static atomic_flag is_busy;
static int64_t team, run, last_end;

static void take(struct Share *share)
{
    Progress offered = OFFERED;
    if (!atomic_compare_exchange_strong(&share->progress, &offered, TAKEN))
        return;
    const FarCopy copy = share->copy;
#define COPY(bytes)                                            \
    for (int64_t i = 0; copy.size == bytes && i < copy.n; i++) \
        memcpy(copy.y + i * copy.y_step, copy.x + i * copy.x_step, bytes)
    COPY(4);
    COPY(8);
    COPY(16);
    share->progress = FINISHED;
}

static void *help(void *own)
{
    struct Share *share = own;
    for (int64_t last = nanoseconds(); nanoseconds() - last < PAUSE_NANOSECONDS;)
        if (share->progress == OFFERED) {
            take(share);
            last = nanoseconds();
        }
    share->has_helper = false;
    return NULL;
}

static void forget_team(void)
{
    memset(shares, 0, sizeof shares);
    atomic_flag_clear(&is_busy);
}

/* Programs that run side by side, as joblib's workers do, limit their threads by these names. */
static int64_t team_size(void)
{
    cpu_set_t cores;
    int64_t size = sched_getaffinity(0, sizeof cores, &cores) ? 1 : CPU_COUNT(&cores);
    const char *limits[] = {getenv("OMP_NUM_THREADS"), getenv("OPENBLAS_NUM_THREADS")};
    for (int i = 0; i < 2; i++)
        if (limits[i] && atoi(limits[i]) > 0)
            size = min(size, atoi(limits[i]));
    return min(size, LARGEST_TEAM);
}

static void share_out(FarCopy copy)
{
    for (int64_t i = 0; i < team; i++) {
        const int64_t first = copy.n * i / team;
        shares[i].copy = copy;
        shares[i].copy.n = copy.n * (i + 1) / team - first;
        shares[i].copy.x += first * copy.x_step;
        shares[i].copy.y += first * copy.y_step;
        shares[i].progress = OFFERED;
        /* A helper that cannot start is not tried again. */
        if (i && !atomic_exchange(&shares[i].has_helper, true))
            start_thread(help, &shares[i]);
    }
    /* The caller takes whatever no helper has begun, so it never waits for one to be scheduled. */
    for (int64_t i = 0; i < team; i++)
        take(&shares[i]);
    for (int64_t i = 0; i < team; i++)
        while (shares[i].progress != FINISHED)
            sched_yield();
}

bool copy_in_team(FarCopy copy)
{
    const bool are_apart =
        copy.x + copy.n * copy.x_step <= copy.y || copy.y + copy.n * copy.y_step <= copy.x;
    if (!are_apart || atomic_flag_test_and_set(&is_busy))
        return false;
    if (!team) {
        pthread_atfork(NULL, NULL, forget_team);
        team = team_size();
    }
    run = nanoseconds() - last_end < PAUSE_NANOSECONDS ? run + 1 : 0;
    const bool is_shared = team > 1 && run >= SHORTEST_RUN;
    if (is_shared)
        share_out(copy);
    last_end = nanoseconds();
    atomic_flag_clear(&is_busy);
    return is_shared;
}
