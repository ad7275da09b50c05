/* A BLAS of two routines that counts its calls, and a handler such as Octave's library has. */
#include <cblas.h>
#include <stdio.h>

_Atomic int host_calls;

void cblas_dgemm(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans_a, CBLAS_TRANSPOSE trans_b, int m,
                 int n, int k, double alpha, const double *a, int lda, const double *b, int ldb,
                 double beta, double *c, int ldc)
{
    host_calls++;
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            double sum = 0;
            for (int p = 0; p < k; p++)
                sum += a[i * lda + p] * b[p * ldb + j];
            c[i * ldc + j] = alpha * sum + (beta ? beta * c[i * ldc + j] : 0);
        }
}

double cblas_ddot(int n, const double *x, int incx, const double *y, int incy)
{
    double sum = 0;
    host_calls++;
    for (int i = 0; i < n; i++)
        sum += x[i * incx] * y[i * incy];
    return sum;
}

void xerbla_(const char *name, const int *position, size_t length)
{
    printf("the library's handler: '%.*s' %d\n", (int)length, name, *position);
}
