#include <stdarg.h>
#include <stdio.h>

#include "library.h"

void warn(const char *format, ...)
{
    char message[MESSAGE_BYTES];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    fprintf(stderr, "clblas: %s\n", message);
}
