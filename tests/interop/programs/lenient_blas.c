/* A BLAS that lets a program go on after a bad argument. Its `cblas_xerbla` has MKL's arguments,
 * and its `xerbla_` passes reports to a handler that comes before it, as FlexiBLAS's does. */
#include <dlfcn.h>
#include <stdio.h>

void xerbla_(const char *name, const int *position, size_t length)
{
    __typeof__(xerbla_) *first = dlsym(RTLD_DEFAULT, "xerbla_");
    first(name, position, length);
}

void dgemv_(void)
{
    xerbla_("DGEMV ", &(int){6}, 6);
}

void cblas_xerbla(const char *name, int position)
{
    printf("the host's handler: %s %d\n", name, position);
}

void cblas_zgemm(void)
{
    cblas_xerbla("cblas_zgemm", 9);
}
