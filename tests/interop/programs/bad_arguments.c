/* Passes a leading dimension that is too small, through Fortran's interface and then through C's. */
#include <cblas.h>
#include <stdio.h>

void dgemv_(const char *, const int *, const int *, const double *, const double *, const int *,
            const double *, const int *, const double *, double *, const int *);

int main(void)
{
    double a[6] = {0}, x[3] = {0}, y[3] = {7}, one = 1;
    dgemv_("n", &(int){3}, &(int){2}, &one, a, &(int){2}, x, &(int){1}, &one, y, &(int){1});
    printf("%g\n", y[0]);
    cblas_zgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, 1, 2, 3, a, x, 2, a, 2, a, y, 2);
    puts("the program went on");
}
