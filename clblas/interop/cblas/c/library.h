/* What the parts of libclblas.so share. Only what is marked EXPORT is visible outside it. */
#ifndef CLBLAS_LIBRARY_H
#define CLBLAS_LIBRARY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define EXPORT __attribute__((visibility("default")))

/* A routine and its crossover. Once it has found the device, bridge.py writes the numbers anew. */
typedef struct {
    const char *name;
    volatile double overhead, entry_cost;
} Routine;

/* The last has no name. */
extern Routine routines[];

/* An exported function. */
typedef struct {
    const char *name;
    const Routine *routine;
    /* The function of this name in the next BLAS, if one has been found. */
    void *_Atomic host;
    /* The same, once it is known that calls below the crossover need nothing else. */
    void *_Atomic direct;
    /* How many libraries had been loaded at the last search for `host`. */
    _Atomic unsigned long long loads_searched;
} Symbol;

static inline bool passes_crossover(const Routine *routine, double work, double entries)
{
    return work >= routine->overhead + routine->entry_cost * entries;
}

/* dispatch.c */

/* Makes a call on the device and gives NULL, or else gives the host's function for it. */
void *dispatch(Symbol *symbol, double work, double entries, const int64_t *arguments);
/* For a routine on scalars: the host's function, or NULL if the library's own is to serve. */
void *dispatch_scalars(Symbol *symbol);

/* next_blas.c */

typedef struct {
    char **names;
    size_t count;
} Libraries;

Libraries loaded_libraries(void);
void *host_function(Symbol *symbol);

/* The addresses of a library that has called a symbol, and the function that it was linked with. */
typedef struct {
    uintptr_t start, end;
    void *function;
} Caller;

/* As `host_function`, but the BLAS of the code at `address` comes first. `last` is a cache. */
void *callers_function(Symbol *symbol, Caller *last, const void *address);

/* errors.c */

void warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define stop(...) (warn(__VA_ARGS__), exit(EXIT_FAILURE))
/* Gives the host's function, which is the judge of arguments. If there is none, it reports the
 * argument at a position of the Fortran interface, where 0 is the layout, and gives NULL. */
void *refuse(Symbol *symbol, int position);

/* server.c and python.c. The statuses are those of entry.py. */

typedef enum { DONE, LEFT_TO_HOST, NO_DEVICE, HALF_WRITTEN } Status;

typedef struct {
    /* NULL asks to find the device. */
    const char *routine;
    const int64_t *arguments;
    unsigned long thread;
    Status status;
} Request;

/* Starts Python if need be, and says whether calls can go to the device now. */
bool device_is_ready(void);
Status call_device(const Routine *routine, const int64_t *arguments);

typedef enum { NO_PYTHON, RUNNING_PYTHON, STOPPED_PYTHON } ProgramsPython;

ProgramsPython programs_python(void);
/* Calls `wait` while other threads may run the program's own Python. */
void without_python_lock(void (*wait)(Request *), Request *request);
bool start_python(bool is_programs);
Status ask_python(const Request *request);

/* lifetime.c, for the server's thread. */

void mark_own_threads(void);
void exit_if_program_has_ended(void);

/* signals.c */

void note_programs_libraries(void);
void save_signal_handlers(void);
void restore_signal_handlers(void);

/* rotations.c, in the widest type, whose range keeps every square from overflowing. */

typedef long double Wide;
typedef long double _Complex WideComplex;

void real_rotation(Wide *a, Wide *b, Wide *c, Wide *s);
void complex_rotation(WideComplex *a, const WideComplex *b, Wide *c, WideComplex *s);
void modified_rotation(Wide *d1, Wide *d2, Wide *x1, const Wide *y1, Wide *param);

/* installation.c */

extern const char libpython_path[], python_executable[], python_setup[], python_entry[];

#endif
