/* The main thread ends after a call. The process must last as long as the other thread, and no more. */
#include <cblas.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void print_dot(void)
{
    double x[] = {1, 2};
    printf("%g\n", cblas_ddot(2, x, 1, x, 1));
}

static void *outlive(void *unused)
{
    sleep(1);
    puts("the other thread has ended");
    return unused;
}

int main(void)
{
    print_dot();
    atexit(print_dot);
    /* The other thread blocks signals, as those of the library do. */
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    pthread_t other;
    pthread_create(&other, NULL, outlive, NULL);
    pthread_exit(NULL);
}
