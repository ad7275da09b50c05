/* Counts calls in the file that `clblas cblas run` names, which all processes of a run share. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "library.h"

/* As in cli/supervisor.py. */
typedef struct {
    _Atomic int64_t wants_times, is_loaded, is_called;
    struct {
        char name[16];
        _Atomic int64_t calls[2], nanoseconds[2];
    } rows[512];
} Tally;

bool is_timed;
static Tally *tally;

__attribute__((constructor)) static void open_tally(void)
{
    const char *path = secure_getenv("CLBLAS_TALLY");
    int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (file < 0)
        return;
    void *memory = lseek(file, 0, SEEK_END) == sizeof *tally
        ? mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
    close(file);
    if (memory == MAP_FAILED)
        return;
    tally = memory;
    tally->is_loaded = true;
    is_timed = tally->wants_times;
}

void note_call(void)
{
    if (tally && !tally->is_called)
        tally->is_called = true;
}

int64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * (int64_t)1000000000 + now.tv_nsec;
}

void add_to_tally(const Symbol *symbol, Side side, int64_t began)
{
    if (is_server)
        return;
    __typeof__(&tally->rows[0]) row = &tally->rows[symbol->routine - routines];
    if (!row->calls[side]++)
        strncpy(row->name, symbol->routine->name, sizeof row->name - 1);
    row->nanoseconds[side] += nanoseconds() - began;
}
