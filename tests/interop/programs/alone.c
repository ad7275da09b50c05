/* Corners of the standard that Netlib's tests leave out, in a program with no other BLAS. */
#include <assert.h>
#include <cblas.h>
#include <complex.h>
#include <math.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

float complex cdotu_(const int *, const void *, const int *, const void *, const int *);

static void complex_results(void)
{
    float complex x[] = {1 + I, 2}, y[] = {3, I}, result;
    cblas_cdotu_sub(2, x, 1, y, 1, &result);
    assert(result == 3 + 5 * I);
    assert(cdotu_(&(int){2}, x, &(int){1}, y, &(int){1}) == 3 + 5 * I);
    cblas_cdotu_sub(0, NULL, 1, NULL, 1, &result);
    assert(result == 0 && cblas_scabs1(x) == 2);
}

static void increments_of_zero(void)
{
    double x[] = {1, 2, 3}, total = 10;
    cblas_daxpy(3, 2, x, 1, &total, 0);
    assert(total == 22);
    cblas_daxpy(3, 2, &total, 0, x, 1);
    assert(x[0] == 45 && x[2] == 47);
    assert(cblas_idamax(3, x, 0) == 0 && cblas_dasum(3, x, -1) == 0);
}

static void sums_in_double(void)
{
    float x[] = {16777216, 1, 1}, ones[] = {1, 1, 1};
    assert(cblas_dsdot(2, x, 1, ones, 1) == 16777217);
    assert(cblas_sdsdot(3, -16777216, x, 1, ones, 1) == 2);
}

static void rotations(void)
{
    double a = 3e300, b = 4e300, c, s;
    cblas_drotg(&a, &b, &c, &s);
    assert(fabs(a / 5e300 - 1) < 1e-15 && fabs(c - 0.6) < 1e-15 && fabs(b * c - 1) < 1e-15);
    double complex first = 3 * I, second = 4, sine;
    cblas_zrotg(&first, &second, &c, &sine);
    assert(first == 5 * I && second == 4 && c == 0.6 && sine == 0.8 * I);
}

static void operands_that_are_never_read(void)
{
    double c[] = {1, 2, 3, 4};
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, 2, 2, 0, 1, NULL, 2, NULL, 1, 2, c, 2);
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, 2, 2, 9, 0, NULL, 2, NULL, 9, 2, c, 2);
    assert(c[0] == 4 && c[3] == 16);
}

/* Each column of c ends a page, and the next page cannot be written. */
static void gaps_that_cannot_be_written(void)
{
    int page = sysconf(_SC_PAGESIZE) / sizeof(double);
    double *pages = mmap(NULL, 4 * page * sizeof *pages, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + page, page * sizeof *pages, PROT_READ);
    mprotect(pages + 3 * page, page * sizeof *pages, PROT_NONE);
    double a[] = {1, 2, 3, 4}, *c = pages + page - 2;
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, 2, 2, 2, 1, a, 2, a, 2, 1, c, 2 * page);
    assert(c[0] == 7 && c[1] == 10 && c[2 * page] == 15 && c[2 * page + 1] == 22);
}

int main(void)
{
    complex_results();
    increments_of_zero();
    sums_in_double();
    rotations();
    operands_that_are_never_read();
    gaps_that_cannot_be_written();
    puts("passed");
}
