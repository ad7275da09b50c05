/* Undoes the signal handlers that Python and a driver's compiler install as they start. */
#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <string.h>

#include "library.h"

/* The real-time signals come after these, and no library takes those unasked. */
enum { STANDARD_SIGNALS = 32 };

static struct sigaction saved[STANDARD_SIGNALS];
static Libraries programs;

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

void note_programs_libraries(void)
{
    programs = loaded_libraries();
}

/* Another of the program's threads may have installed a handler meanwhile, and that one stays. */
static bool is_programs(void *handler)
{
    Dl_info place;
    struct link_map *library;
    if (!dladdr1(handler, &place, (void **)&library, RTLD_DL_LINKMAP))
        return true;
    for (size_t i = 0; i < programs.count; i++)
        if (strcmp(programs.names[i], library->l_name) == 0)
            return true;
    return false;
}

void save_signal_handlers(void)
{
    for (int number = 1; number < STANDARD_SIGNALS; number++)
        sigaction(number, NULL, &saved[number]);
}

void restore_signal_handlers(void)
{
    for (int number = 1; number < STANDARD_SIGNALS; number++) {
        struct sigaction now;
        if (sigaction(number, NULL, &now) == 0 && now.sa_handler != saved[number].sa_handler
            && !is_programs(now.sa_handler))
            sigaction(number, &saved[number], NULL);
    }
}
