#include <math.h>

#include "routes.h"

Routine routines[] = {
% for name, crossover in crossovers.items():
    {"${name}", ${crossover}},
% endfor
    {NULL},
};

% for routine in [*routines, mixed_dot]:
void *route_${routine.name}(Symbol *symbol, ${routine.route_parameters})
{
  % for position, condition in routine.faults:
    if (${condition})
        return refuse(symbol, ${position});
  % endfor
    void *host = symbol->direct;
  % if routine.form.signature.level:
    if (${routine.does_nothing})
        return NULL;
    % if routine.form.stem == "copy":
    const int64_t size = sizeof *x;
    const FarCopy copy = {n, size, (const char *)x, incx * size, (char *)y, incy * size};
    if (is_far(copy) && dispatch_far_copy(symbol, copy))
        return NULL;
    % endif
    double work = ${routine.work};
    double entries = ${routine.entries};
    if (host && !passes_crossover(symbol->routine, work, entries))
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
