/* The exported routines. Each has a function `route_NAME`, which checks the arguments, takes the
 * quick returns and chooses the side. It gives the host's function, or NULL if the call is over.
 */
#include <math.h>

#include "library.h"

#pragma GCC visibility push(default)
#include "cblas.h"
#pragma GCC visibility pop

Routine routines[] = {
% for routine in [*routines, mixed_dot]:
    {"${routine.name}", ${crossovers[routine.name]}},
% endfor
    {NULL, 0, 0},
};

/* A flag's number in clblas: the place of its letter, in either case, or else one out of range. */
static inline int place_of(char letter, const char *letters)
{
    int place = 0;
    while (letters[place] && letters[place] != (letter & ~0x20))
        place++;
    return place;
}

% for number, routine in enumerate([*routines, mixed_dot]):
enum { NUMBER_OF_${routine.name} = ${number} };

static inline void *route_${routine.name}(Symbol *symbol, ${routine.route_parameters})
{
  % for position, condition in routine.faults:
    if (${condition})
        return refuse(symbol, ${position});
  % endfor
    void *host = symbol->direct;
  % if routine.form.signature.level:
    if (${routine.does_nothing})
        return NULL;
    double work = ${routine.work};
    double entries = ${routine.entries};
    if (host && !passes_crossover(&routines[${number}], work, entries))
        return host;
    return dispatch(symbol, work, entries, (const int64_t[]){${routine.words}});
  % else:
    if (host || (host = dispatch_scalars(symbol)))
        return host;
    % for statement in routine.own_rotation:
    ${statement};
    % endfor
    return NULL;
  % endif
}

% endfor
% for routine in routines:
  % for export in routine.in_c, routine.in_fortran:
EXPORT ${export.prototype}
{
    static Symbol symbol = {.name = "${export.name}", .routine = &routines[NUMBER_OF_${routine.name}]};
    % if export.returns_complex:
    /* MKL takes the result's address as a first argument, and gfortran does not. All six arguments
     * are in registers, so passing them on suits both, if the BLAS is the caller's own. */
    static _Thread_local Caller last;
    __typeof__(${export.name}) *own = callers_function(&symbol, &last, __builtin_return_address(0));
    if (own)
        return own(${export.forwarded});
    % endif
    % if routine.result_type:
    ${routine.result_type} value = 0;
    % endif
    __typeof__(${export.name}) *host = route_${routine.name}(&symbol, ${export.routed});
    % if export.returned:
    return host ? host(${export.forwarded}) : ${export.returned};
    % else:
    if (host)
        host(${export.forwarded});
      % if routine.result_type:
    else
        *(${routine.result_type} *)result = value;
      % endif
    % endif
}

  % endfor
% endfor
## These two differ from their neighbours in the table only in their types.
% for prefix, suffix, star in ("cblas_", "", ""), ("", "_", "*"):
  % for stem, type, first in ("dsdot", "double", []), ("sdsdot", "float", ["alpha"]):
<%
    name, const = prefix + stem + suffix, "const " if star else ""
    vectors = f"const float *x, {const}int {star}incx, const float *y, {const}int {star}incy"
    addend = f"{const}float {star}alpha, " if first else ""
%>\
EXPORT ${type} ${name}(${const}int ${star}n, ${addend}${vectors})
{
    static Symbol symbol = {.name = "${name}", .routine = &routines[NUMBER_OF_dsdot]};
    double value = 0;
    __typeof__(${name}) *host =
        route_dsdot(&symbol, ${star}n, x, ${star}incx, y, ${star}incy, &value);
    return host ? host(${", ".join(["n", *first])}, x, incx, y, incy)
                : value${f" + {star}alpha" if first else ""};
}

  % endfor
  % for letter, type in ("s", "float"), ("d", "double"):
EXPORT ${type} ${prefix}${letter}cabs1${suffix}(const void *z)
{
    const ${type} *parts = z;
    return fabs(parts[0]) + fabs(parts[1]);
}

  % endfor
% endfor
