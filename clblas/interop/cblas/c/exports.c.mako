/* The exported routines, under one build's names. */
#include <math.h>

#include "routes.h"

#pragma GCC visibility push(default)
#include "cblas.h"
#pragma GCC visibility pop

<%def name="symbol(name, routine)">\
static Symbol symbol = {.name = "${name}", .routine = &routines[NUMBER_OF_${routine}]};\
</%def>\
% for routine in routines:
  % for export in routine.in_c(naming), routine.in_fortran(naming):
EXPORT ${export.prototype}
{
    ${symbol(export.name, routine.name)}
    % if routine.result_type:
    ${routine.result_type} value = 0;
    % endif
    % if export.returns_complex:
    /* MKL takes the result's address as a first argument, and gfortran does not. All six arguments
     * are in registers, so passing them on suits both, if the BLAS is the caller's own. */
    static _Thread_local Caller last;
    __typeof__(${export.name}) *own = callers_function(&symbol, &last, __builtin_return_address(0));
    if (own)
        return own(${export.forwarded});
    % endif
    __typeof__(${export.name}) *host = route_${routine.name}(&symbol, ${export.routed});
    % if export.returned:
    __typeof__(host(${export.forwarded})) returned = ${export.returned};
    if (host)
        ON_HOST(&symbol, returned = host(${export.forwarded}));
    return returned;
    % else:
    if (host)
        ON_HOST(&symbol, host(${export.forwarded}));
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
    name, const = naming.of(prefix + stem + suffix), "const " if star else ""
    integer = f"{const}{naming.integer} {star}"
    vectors = f"const float *x, {integer}incx, const float *y, {integer}incy"
    addend = f"{const}float {star}alpha, " if first else ""
%>\
EXPORT ${type} ${name}(${integer}n, ${addend}${vectors})
{
    ${symbol(name, "dsdot")}
    double value = 0;
    __typeof__(${name}) *host =
        route_dsdot(&symbol, ${star}n, x, ${star}incx, y, ${star}incy, &value);
    if (!host)
        return value${f" + {star}alpha" if first else ""};
    ON_HOST(&symbol, value = host(${", ".join(["n", *first])}, x, incx, y, incy));
    return value;
}

  % endfor
  % for letter, type in ("s", "float"), ("d", "double"):
EXPORT ${type} ${naming.of(f"{prefix}{letter}cabs1{suffix}")}(const void *z)
{
    const ${type} *parts = z;
    return fabs(parts[0]) + fabs(parts[1]);
}

  % endfor
% endfor
## Python checks the arguments of LAPACK's routines. Here they only give the cost.
% for routine in lapack:
<% name = naming.of(routine.name + "_") %>\
EXPORT void ${name}(${routine.parameters})
{
    ${symbol(name, routine.name)}
  % for declaration in routine.values(naming):
    const int64_t ${declaration};
  % endfor
    const double cost = ${routine.work}, entries = ${routine.entries};
    __typeof__(${name}) *host = symbol.direct;
    if (!host || passes_crossover(symbol.routine, cost, entries))
        host = dispatch(&symbol, cost, entries,
                        (const int64_t[]){sizeof(${naming.integer}), ${routine.words}});
    if (host && cost < 0)
        host(${routine.forwarded});
    else if (host)
        ON_HOST(&symbol, host(${routine.forwarded}));
}

% endfor
