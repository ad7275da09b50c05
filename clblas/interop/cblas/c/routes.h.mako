/* Each BLAS routine has a function `route_NAME`, which checks the arguments, takes the quick returns
 * and chooses the side. It gives the host's function, or NULL if the call is over. */
#include "library.h"

/* The places in the table of routines. */
enum {
% for name in crossovers:
    NUMBER_OF_${name},
% endfor
};

% for routine in [*routines, mixed_dot]:
void *route_${routine.name}(Symbol *symbol, ${routine.route_parameters});
% endfor
