/* What the parts of the libraries share. Only what is marked EXPORT is visible outside them. */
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
    /* Whether the crossover is a CPU's default, which only holds against an unoptimised BLAS. */
    volatile int needs_slow_host;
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

static inline int64_t min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* A flag's number in clblas: the place of its letter, in either case, or else one out of range. */
static inline int place_of(char letter, const char *letters)
{
    int place = 0;
    while (letters[place] && letters[place] != (letter & ~0x20))
        place++;
    return place;
}

/* dispatch.c */

/* Makes a call on the device and gives NULL, or else gives the host's function for it. A negative
 * work marks a call that is the host's if there is one, such as a query of work space. */
void *dispatch(Symbol *symbol, double work, double entries, const int64_t *arguments);
/* For a routine on scalars: the host's function, or NULL if the library's own is to serve. */
void *dispatch_scalars(Symbol *symbol);

/* A copy of n entries of `size` bytes, whose steps are positive, and in bytes too. */
typedef struct {
    int64_t n, size;
    const char *x;
    int64_t x_step;
    char *y;
    int64_t y_step;
} FarCopy;

/* With fewer entries their pages fit one core's TLB. */
static inline bool is_far(FarCopy copy)
{
    return copy.n >= 2048 && min(copy.x_step, copy.y_step) > 0
        && max(copy.x_step, copy.y_step) >= 4096;
}

/* Both say whether they have made the copy. The second is in far_copy.c. */
bool dispatch_far_copy(Symbol *symbol, FarCopy copy);
bool copy_in_team(FarCopy copy);

/* tally.c */

typedef enum { HOST, DEVICE } Side;

extern bool is_timed;

void note_call(void);
int64_t nanoseconds(void);
void add_to_tally(const Symbol *symbol, Side side, int64_t began);

/* Makes a call of the host's function, which `clblas cblas run --report` has timed. */
#define ON_HOST(symbol, call)                   \
    do {                                        \
        if (__builtin_expect(!is_timed, 1)) {   \
            call;                               \
            break;                              \
        }                                       \
        const int64_t began = nanoseconds();    \
        call;                                   \
        add_to_tally(symbol, HOST, began);      \
    } while (0)

/* next_blas.c */

void *host_function(Symbol *symbol);
bool is_optimised(const void *function);

/* The addresses of a library that has called a symbol, and the function that it was linked with. */
typedef struct {
    uintptr_t start, end;
    void *function;
} Caller;

/* As `host_function`, but the BLAS of the code at `address` comes first. `last` is a cache. */
void *callers_function(Symbol *symbol, Caller *last, const void *address);

/* messages.c */

enum { MESSAGE_BYTES = 1024 };

void warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define stop(...) (warn(__VA_ARGS__), exit(EXIT_FAILURE))

/* errors.c */

/* Gives the host's function, which is the judge of arguments. If there is none, it reports the
 * argument at a position of the Fortran interface, where 0 is the layout, and gives NULL. */
void *refuse(Symbol *symbol, int position);

/* server.c and python.c. The statuses are those of entry.py. */

enum { DONE, LEFT_TO_HOST, NO_DEVICE, HALF_WRITTEN, NOT_CONVERGED };
/* One of those, or a negative number: minus the position of a bad argument, or CLBlast's code. */
typedef int Status;

typedef struct {
    /* NULL asks to get ready, and the arguments are then those of `device_is_ready`. */
    const char *routine;
    const void *arguments;
    unsigned long thread;
    Status status;
} Request;

/* Whether this is the thread on which clblas itself runs. */
extern _Thread_local bool is_server;

/* Starts a thread that takes none of the program's signals. It gives 0, or an error's number. */
int start_thread(void *(*function)(void *), void *argument);

/* Starts Python if need be, and says whether calls can go to a device now. A table of routines asks
 * for the default device, and gets its crossovers. */
bool device_is_ready(Routine *table);
Status call_device(const char *routine, const int64_t *arguments);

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

typedef struct {
    char **names;
    size_t count;
} Libraries;

Libraries loaded_libraries(void);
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
