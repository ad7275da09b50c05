/* Finds the BLAS that the program would have called without this library. */
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "library.h"

/* This name marks every copy of this library, so that none takes another for the host's BLAS. */
EXPORT const char clblas_marker;

static int read_loads(struct dl_phdr_info *library, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = library->dlpi_adds;
    return 1;
}

/* The function in a loaded library or in those that it needs, unless this library is among them. */
static void *in_library(void *handle, const char *name)
{
    return handle && !dlsym(handle, "clblas_marker") ? dlsym(handle, name) : NULL;
}

/* A BLAS that came with a plug-in, such as a module of Python, is hidden from RTLD_NEXT. */
static void *in_any_library(const char *name)
{
    Libraries list = loaded_libraries();
    void *found = NULL;
    for (size_t i = 0; i < list.count; i++) {
        void *handle = found ? NULL : dlopen(list.names[i], RTLD_LAZY | RTLD_NOLOAD);
        /* The library that has the function stays open, or the program could unload it. */
        if (handle && !(found = in_library(handle, name)))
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

typedef struct {
    uintptr_t address, start, end;
    const char *library;
} Segment;

/* dladdr would also search the library's symbols, which takes milliseconds in a large one. */
static int find_segment(struct dl_phdr_info *library, size_t size, void *data)
{
    (void)size;
    Segment *wanted = data;
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &library->dlpi_phdr[i];
        uintptr_t start = library->dlpi_addr + header->p_vaddr, end = start + header->p_memsz;
        if (header->p_type == PT_LOAD && start <= wanted->address && wanted->address < end) {
            *wanted = (Segment){wanted->address, start, end, library->dlpi_name};
            return 1;
        }
    }
    return 0;
}

void *callers_function(Symbol *symbol, Caller *last, const void *address)
{
    Segment code = {.address = (uintptr_t)address};
    if (code.address < last->start || code.address >= last->end) {
        if (!dl_iterate_phdr(find_segment, &code))
            return host_function(symbol);
        /* The caller stays open, so that no other library takes its addresses. */
        void *handle = dlopen(code.library, RTLD_LAZY | RTLD_NOLOAD);
        *last = (Caller){code.start, code.end, in_library(handle, symbol->name)};
    }
    return last->function ? last->function : host_function(symbol);
}

bool is_optimised(const void *function)
{
    static const char *const marks[] = {
        "openblas_get_config", "openblas_get_config64_", "scipy_openblas_get_config",
        "scipy_openblas_get_config64_", "MKL_Get_Version", "bli_init", "flexiblas_avail",
    };
    Segment code = {.address = (uintptr_t)function};
    void *handle = dl_iterate_phdr(find_segment, &code)
        ? dlopen(code.library, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    bool is_marked = false;
    for (size_t i = 0; handle && !is_marked && i < sizeof marks / sizeof *marks; i++)
        is_marked = dlsym(handle, marks[i]);
    if (handle)
        dlclose(handle);
    return is_marked;
}
