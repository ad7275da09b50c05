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

static bool prefers_device(const Routine *routine, double work, double entries)
{
    return setting == ALWAYS || (setting == AUTO && passes_crossover(routine, work, entries));
}

void *dispatch(Symbol *symbol, double work, double entries, const int64_t *arguments)
{
    pthread_once(&settings_once, read_settings);
    const Routine *routine = symbol->routine;
    void *host = host_function(symbol);
    Status status = LEFT_TO_HOST;
    /* Finding the device brings its own crossovers, so the rule is asked again after that. */
    if ((!host || prefers_device(routine, work, entries)) && device_is_ready()
        && (!host || prefers_device(routine, work, entries)))
        status = call_device(routine, arguments);

    if (status == HALF_WRITTEN)
        stop("%s failed on the device, and may have written part of its output. "
             "CLBLAS_OFFLOAD=never keeps calls on the host", symbol->name);
    if (status != DONE && !host)
        stop("%s cannot run on the device, and this process has no other BLAS", symbol->name);
    if (is_traced)
        warn("%s runs on the %s (work %.0f, entries %.0f)", symbol->name,
             status == DONE ? "device" : "host", work, entries);
    return status == DONE ? NULL : to_host(symbol, host);
}

void *dispatch_scalars(Symbol *symbol)
{
    pthread_once(&settings_once, read_settings);
    return setting == ALWAYS ? NULL : to_host(symbol, host_function(symbol));
}
