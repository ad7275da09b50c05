/* Finds the BLAS that the program would have called without this library. */
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "library.h"

/* This name marks every copy of this library, so that none takes another for the host's BLAS. */
EXPORT const char clblas_marker;

static int add_name(struct dl_phdr_info *library, size_t size, void *data)
{
    (void)size;
    Libraries *list = data;
    list->names = realloc(list->names, (list->count + 1) * sizeof *list->names);
    if (!list->names || !(list->names[list->count++] = strdup(library->dlpi_name)))
        stop("out of memory");
    return 0;
}

Libraries loaded_libraries(void)
{
    Libraries list = {NULL, 0};
    dl_iterate_phdr(add_name, &list);
    return list;
}

static int read_loads(struct dl_phdr_info *library, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = library->dlpi_adds;
    return 1;
}

/* A BLAS that came with a plug-in, such as a module of Python, is hidden from RTLD_NEXT. */
static void *in_any_library(const char *name)
{
    Libraries list = loaded_libraries();
    void *found = NULL;
    for (size_t i = 0; i < list.count; i++) {
        void *handle = found ? NULL : dlopen(list.names[i], RTLD_LAZY | RTLD_NOLOAD);
        if (handle && !dlsym(handle, "clblas_marker"))
            found = dlsym(handle, name);
        /* The library that has the function stays open, or the program could unload it. */
        if (handle && !found)
            dlclose(handle);
        free(list.names[i]);
    }
    free(list.names);
    return found;
}

void *host_function(Symbol *symbol)
{
    if (symbol->host)
        return symbol->host;
    unsigned long long loads = 0;
    dl_iterate_phdr(read_loads, &loads);
    if (loads != symbol->loads_searched) {
        void *next = dlsym(RTLD_NEXT, symbol->name);
        symbol->host = next ? next : in_any_library(symbol->name);
        symbol->loads_searched = loads;
    }
    return symbol->host;
}
