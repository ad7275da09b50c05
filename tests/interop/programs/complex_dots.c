/* A plug-in with a BLAS of its own, as PyTorch is. With BY_ADDRESS, its complex functions take the
 * result's address first, as MKL's do. Otherwise they return the result, as gfortran's do. */
#include <complex.h>

#define VECTORS(T) const int *n, const T *x, const int *incx, const T *y, const int *incy
#ifdef BY_ADDRESS
#define DEFINE(T, name, value) void name(T *result, VECTORS(T)) { *result = value; }
#define CALL(result, name, ...) name(&result, __VA_ARGS__)
#else
#define DEFINE(T, name, value) T name(VECTORS(T)) { return value; }
#define CALL(result, name, ...) result = name(__VA_ARGS__)
#endif

/* The vectors have two entries. */
#define DOT(T, name, first)                                                                     \
    DEFINE(T, name, first(x[0]) * y[0] + first(x[*incx]) * y[*incy])                            \
    void call_##name(double complex *out)                                                       \
    {                                                                                           \
        T x[] = {1 + I, 2}, y[] = {3, 99, I}, result = 0;                                       \
        CALL(result, name, &(int){2}, x, &(int){1}, y, &(int){2});                              \
        *out = result;                                                                          \
    }

DOT(float complex, cdotu_, )
DOT(float complex, cdotc_, conjf)
DOT(double complex, zdotu_, )
DOT(double complex, zdotc_, conj)
