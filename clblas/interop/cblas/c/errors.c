/* The standard's error handlers.
 *
 * A program's own handler takes the place of these. One in a library, as Octave and R have it,
 * comes after these in the loader's order, so they pass every report on to it. FlexiBLAS takes
 * ours for the program's own, and passes the report back.
 */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "library.h"

enum { NAME_BYTES = 32, FORTRAN_NAME_LENGTH = 6, LOWEST_ADDRESS = 4096 };

/* While this is set, Netlib's handlers take positions to be those of a transposed call. */
EXPORT int RowMajorStrg;

EXPORT void xerbla_(const char *name, const int *position, size_t length)
{
    static Symbol symbol = {.name = "xerbla_"};
    /* This address marks a report as ours. A flag would stay set after R's handler's longjmp. */
    static _Thread_local int passed_on;
    if (position == &passed_on) {
        warn("argument %d of %.*s has an illegal value", *position, (int)length, name);
        return;
    }
    __typeof__(xerbla_) *next = host_function(&symbol);
    if (!next)
        stop("argument %d of %.*s has an illegal value", *position, (int)length, name);
    passed_on = *position;
    next(name, &passed_on, length);
}

EXPORT void xerbla_array_(const char *name, const int *length, const int *position)
{
    xerbla_(name, position, *length);
}

/* Netlib's takes a position, a name and a format. MKL's takes a name and then a position. */
EXPORT void cblas_xerbla(intptr_t first, const char *name, const char *format, ...)
{
    static Symbol symbol = {.name = "cblas_xerbla"};
    static _Thread_local Caller last;
    if ((uintptr_t)name < LOWEST_ADDRESS) {
        void (*mkls)(intptr_t, const char *) =
            callers_function(&symbol, &last, __builtin_return_address(0));
        if (!mkls)
            stop("argument %d of %s has an illegal value", (int)(intptr_t)name, (char *)first);
        mkls(first, name);
        return;
    }
    int position = first;
    static const char passed_on[] = "%s";
    char details[MESSAGE_BYTES];
    va_list values;
    va_start(values, format);
    vsnprintf(details, sizeof details, format, values);
    va_end(values);
    if (format == passed_on) {
        warn("argument %d of %s has an illegal value. %s", position, name, details);
        return;
    }
    __typeof__(cblas_xerbla) *next = host_function(&symbol);
    if (!next)
        stop("argument %d of %s has an illegal value. %s", position, name, details);
    next(position, name, passed_on, details);
}

/* Unlike toupper, this is the same in every locale. */
static char capital(char letter)
{
    return 'a' <= letter && letter <= 'z' ? letter - 'a' + 'A' : letter;
}

EXPORT int lsame_(const char *first, const char *second)
{
    return capital(*first) == capital(*second);
}

void *refuse(Symbol *symbol, int position)
{
    void *host = host_function(symbol);
    if (host)
        return host;
    if (strstr(symbol->name, "cblas_")) {
        RowMajorStrg = 0;
        cblas_xerbla(position + 1, symbol->name, "");
        return NULL;
    }
    char name[NAME_BYTES];
    int length = snprintf(name, sizeof name, "%-*s", FORTRAN_NAME_LENGTH, symbol->routine->name);
    for (int i = 0; i < length; i++)
        name[i] = capital(name[i]);
    xerbla_(name, &position, length);
    return NULL;
}
