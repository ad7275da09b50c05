/* CLBlast's C interface. Each function passes its arguments to clblast_bridge.py as 64-bit words,
 * with scalars by address. */
#include "library.h"

enum { NOT_IMPLEMENTED = -1024, INVALID_VALUE = -30, UNEXPECTED_ERROR = -2039 };

/* These are passed in the same registers as cl_half, cl_float2 and cl_double2. */
typedef uint16_t float16;
typedef float float32;
typedef double float64;
typedef struct { float parts[2]; } complex64;
typedef struct { double parts[2]; } complex128;

static int ask(const char *name, const int64_t *arguments)
{
    Status status = device_is_ready(NULL) ? call_device(name, arguments) : NO_DEVICE;
    return status > DONE ? UNEXPECTED_ERROR : status;
}

% for name, (_, _, form, parameters) in functions.items():
<%
    types = {"ENUM": "int ", "SIZE": "size_t ", "POINTER": "const void *"}
    types |= {"SCALAR": f"{form.element} ", "REAL_SCALAR": f"{form.element.real} "}
    declared = ", ".join(types[passing.name] + each for each, passing in parameters.items())
    words = ", ".join(
        f"(intptr_t){'&' * passing.name.endswith('SCALAR')}{each}"
        for each, passing in parameters.items()
    )
%>\
EXPORT int ${name}(${declared}, void *queue, void *event)
{
    return ask("${name}", (const int64_t[]){${words}, (intptr_t)queue, (intptr_t)event});
}

% endfor
EXPORT int CLBlastClearCache(void)
{
    return ask("CLBlastClearCache", NULL);
}

% for prefix in "SDCZH":
/* clblas keeps its own scratch memory. */
EXPORT int CLBlast${prefix}GemmTempBufferSize(
    int layout, int trans_a, int trans_b, size_t m, size_t n, size_t k, size_t a_offset, size_t lda,
    size_t b_offset, size_t ldb, size_t c_offset, size_t ldc, void *queue, size_t *size)
{
    return size ? (*size = 0, DONE) : INVALID_VALUE;
}

% endfor
% for name in "Srotg", "Drotg", "Srotmg", "Drotmg", "FillCache", "OverrideParameters":
EXPORT int CLBlast${name}(void)
{
    return NOT_IMPLEMENTED;
}

% endfor
