/* Uses the BLAS from threads and a child, and checks that the process stays as it was set up. */
#include <assert.h>
#include <cblas.h>
#include <fenv.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 6, CALLS = 20, N = 5, STEP = 7, GAP = -99, SMALL_STACK = 1 << 17 };

extern _Atomic int host_calls;
static pthread_t threads[THREADS];
static _Thread_local int is_ours;
static _Atomic int alarms, stray_alarms;

static void count_alarm(int number)
{
    alarms++;
    stray_alarms += !is_ours;
}

static void *multiply(void *seed)
{
    sigset_t none;
    sigemptyset(&none);
    is_ours = 1;
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    double a[N * STEP], c[N * STEP], value = (long)seed;
    for (int i = 0; i < N * STEP; i++) {
        a[i] = value;
        c[i] = i % STEP < N ? 0 : GAP;
    }
    for (int call = 0; call < CALLS; call++)
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, N, N, N, 1, a, STEP, a, STEP, 1, c,
                    STEP);
    for (int i = 0; i < N * STEP; i++)
        assert(c[i] == (i % STEP < N ? CALLS * N * value * value : GAP));
    return NULL;
}

int main(void)
{
    struct sigaction before[32], after, alarm = {.sa_handler = count_alarm};
    sigaction(SIGALRM, &alarm, NULL);
    for (int number = 1; number < 32; number++)
        sigaction(number, NULL, &before[number]);
    char *locale = strdup(setlocale(LC_ALL, NULL));
    feenableexcept(FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW);

    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SMALL_STACK);
    for (long i = 0; i < THREADS; i++)
        pthread_create(&threads[i], &attributes, multiply, (void *)(i + 1));
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    /* Only a thread that is not the program's could take an alarm now. */
    usleep(20000);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    assert(host_calls == 0 && alarms > 0 && stray_alarms == 0);

    for (int number = 1; number < 32; number++) {
        sigaction(number, NULL, &after);
        assert(after.sa_handler == before[number].sa_handler);
    }
    assert(strcmp(locale, setlocale(LC_ALL, NULL)) == 0);

    int status;
    if (fork() == 0) {
        multiply((void *)3);
        exit(host_calls == CALLS ? 0 : 1);
    }
    assert(wait(&status) > 0 && status == 0);
    multiply((void *)4);
    assert(host_calls == 0);
    puts("passed");
}
