/* Chooses the side for each call that is not surely the host's. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "library.h"

static enum { AUTO, ALWAYS, NEVER } setting;
static bool is_traced;
static pthread_once_t settings_once = PTHREAD_ONCE_INIT;

static void read_settings(void)
{
    const char *offload = getenv("CLBLAS_OFFLOAD"), *trace = getenv("CLBLAS_TRACE");
    is_traced = trace && *trace && strcmp(trace, "0") != 0;
    if (!offload || !*offload || strcasecmp(offload, "auto") == 0)
        setting = AUTO;
    else if (strcasecmp(offload, "always") == 0)
        setting = ALWAYS;
    else if (strcasecmp(offload, "never") == 0)
        setting = NEVER;
    else
        stop("CLBLAS_OFFLOAD is '%s', but must be auto, always or never", offload);
}

static void *to_host(Symbol *symbol, void *host)
{
    if (setting != ALWAYS && !is_traced)
        symbol->direct = host;
    return host;
}

static bool prefers_device(const Routine *routine, const void *host, double work, double entries)
{
    if (!host)
        return true;
    if (setting != AUTO || work < 0)
        return setting == ALWAYS && work >= 0;
    return passes_crossover(routine, work, entries)
        && !(routine->needs_slow_host && is_optimised(host));
}

/* numpy makes this call as it is imported, so it is no sign that the program uses its BLAS. */
static bool is_numpys_self_test(const Symbol *symbol, double work)
{
    return work == 2 && strcmp(symbol->name, "scipy_cblas_sdot64_") == 0;
}

void *dispatch(Symbol *symbol, double work, double entries, const int64_t *arguments)
{
    pthread_once(&settings_once, read_settings);
    const Routine *routine = symbol->routine;
    void *host = host_function(symbol);
    if (host && (is_server || is_numpys_self_test(symbol, work)))
        return host;
    note_call();
    const int64_t began = is_timed ? nanoseconds() : 0;
    Status status = LEFT_TO_HOST;
    /* Finding the device brings its own crossovers, so the rule is asked again after that. */
    if (prefers_device(routine, host, work, entries) && device_is_ready(routines)
        && prefers_device(routine, host, work, entries))
        status = call_device(routine->name, arguments);

    if (status < 0)
        return refuse(symbol, -status);
    /* Versions of LAPACK differ in what they make of NaN, so the program's own has the last word. */
    if (status == NOT_CONVERGED && !host)
        status = DONE;
    if (status == HALF_WRITTEN)
        stop("%s failed on the device, and may have written part of its output. "
             "CLBLAS_OFFLOAD=never keeps calls on the host", symbol->name);
    if (status != DONE && !host)
        stop("%s cannot run on the device, and this process has no other BLAS", symbol->name);
    if (is_timed && status == DONE && work >= 0)
        add_to_tally(symbol, DEVICE, began);
    if (is_traced && work >= 0)
        warn("%s runs on the %s (work %.0f, entries %.0f)", symbol->name,
             status == DONE ? "device" : "host", work, entries);
    return status == DONE ? NULL : to_host(symbol, host);
}

bool dispatch_far_copy(Symbol *symbol, FarCopy copy)
{
    /* A symbol has a direct function once the settings have been read, unless calls are traced. */
    if (!symbol->direct || setting != AUTO)
        return false;
    const int64_t began = is_timed ? nanoseconds() : 0;
    const bool is_done = copy_in_team(copy);
    if (is_timed && is_done)
        add_to_tally(symbol, HOST, began);
    return is_done;
}

void *dispatch_scalars(Symbol *symbol)
{
    pthread_once(&settings_once, read_settings);
    note_call();
    return setting == ALWAYS ? NULL : to_host(symbol, host_function(symbol));
}
