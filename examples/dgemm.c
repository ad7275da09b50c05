/* Times dgemm through any CBLAS, and checks its result. Nothing here knows of clblas.
 *
 *     cc -O2 examples/dgemm.c -lblas -o dgemm
 *     ./dgemm 4096
 *     clblas cblas run -- ./dgemm 4096
 */
#include <cblas.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ROUNDS = 30, SECONDS = 1, LARGEST = 40000 };

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

/* The mean time of some products c = a b. */
static double multiply(int n, const double *a, const double *b, double *c, int calls)
{
    double start = now();
    for (int i = 0; i < calls; i++)
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, a, n, b, n, 0, c, n);
    return (now() - start) / calls;
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 2048;
    if (n < 1 || n > LARGEST) {
        fprintf(stderr, "usage: %s [size from 1 to %d]\n", argv[0], LARGEST);
        return 2;
    }
    size_t entries = (size_t)n * n;
    double *a = malloc(3 * entries * sizeof *a);
    if (!a) {
        perror("dgemm");
        return 1;
    }
    double *b = a + entries, *c = b + entries, operations = 2.0 * n * n * n;
    /* Sums of small whole numbers are exact in any order. */
    unsigned state = 1;
    for (size_t i = 0; i < 2 * entries; i++) {
        state = state * 1664525 + 1013904223;
        a[i] = (int)(state >> 24) - 128;
    }

    double first = multiply(n, a, b, c, 1), best = first, end = now() + SECONDS;
    for (int round = 0; round < ROUNDS && now() < end; round++) {
        double seconds = multiply(n, a, b, c, 1 + 2e6 / (operations + 100));
        best = seconds < best ? seconds : best;
    }

    for (size_t i = 0; i < (size_t)n; i += 1 + n / 64) {
        size_t j = (7 * i + 3) % n;
        double sum = 0;
        for (size_t k = 0; k < (size_t)n; k++)
            sum += a[i * n + k] * b[k * n + j];
        if (c[i * n + j] != sum) {
            fprintf(stderr, "c[%zu][%zu] is %g, but should be %g\n", i, j, c[i * n + j], sum);
            return 1;
        }
    }
    printf("dgemm %d is right: %.3g s at first, then %.3g s, or %.4g GFLOP/s\n", n, first, best,
           1e-9 * operations / best);
    free(a);
    return 0;
}
