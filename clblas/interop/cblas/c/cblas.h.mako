/* The C interface to the BLAS, as libclblas.so has it. Written by `clblas cblas build`. */
#ifndef CBLAS_H
#define CBLAS_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CBLAS_INT int
#define CBLAS_INDEX size_t
#define CBLAS_ORDER CBLAS_LAYOUT

typedef enum CBLAS_LAYOUT { CblasRowMajor = 101, CblasColMajor } CBLAS_LAYOUT;
typedef enum CBLAS_TRANSPOSE { CblasNoTrans = 111, CblasTrans, CblasConjTrans } CBLAS_TRANSPOSE;
typedef enum CBLAS_UPLO { CblasUpper = 121, CblasLower } CBLAS_UPLO;
typedef enum CBLAS_DIAG { CblasNonUnit = 131, CblasUnit } CBLAS_DIAG;
typedef enum CBLAS_SIDE { CblasLeft = 141, CblasRight } CBLAS_SIDE;

% for routine in routines:
${routine.in_c(naming).prototype};
% endfor

/* These sum in double precision. */
double cblas_dsdot(int n, const float *x, int incx, const float *y, int incy);
float cblas_sdsdot(int n, float alpha, const float *x, int incx, const float *y, int incy);

/* abs(re) + abs(im) */
float cblas_scabs1(const void *z);
double cblas_dcabs1(const void *z);

/* This is called with the position of a bad argument, from 1. A program may define its own. */
void cblas_xerbla(int position, const char *routine, const char *format, ...);

#ifdef __cplusplus
}
#endif

#endif
