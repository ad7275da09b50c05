/* Multiplies squares of the given sizes, and says after each where it ran and what is loaded. */
#include <cblas.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

extern _Atomic int host_calls;

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        int n = atoi(argv[i]), before = host_calls;
        double *a = calloc(n * n, sizeof *a), *c = calloc(n * n, sizeof *c);
        a[0] = 3;
        c[0] = 1;
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, a, n, a, n, 1, c, n);
        printf("%g %s %s\n", c[0], host_calls > before ? "host" : "device",
               dlsym(RTLD_DEFAULT, "Py_IsInitialized") ? "python" : "c");
    }
}
