/* Ends a process in which only the library's threads are left.
 *
 * After `pthread_exit` in the main thread, a process lasts until its last thread ends. The server
 * and the threads of numpy and of the driver never do, and they block the signals that end one.
 *
 * Those threads are known by their I/O priority, which each inherits from the server. They inherit
 * its name and its signal mask too, but drivers change both.
 */
#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "library.h"

/* As in linux/ioprio.h, which older systems lack. */
enum { ONE_THREAD = 1, BEST_EFFORT = 2 << 13, DEFAULT_LEVEL = 4 };
enum { STAT_BYTES = 1024 };

static long mark;

/* Thread 0 is the caller. */
static long priority_of(int thread)
{
    return syscall(SYS_ioprio_get, ONE_THREAD, thread);
}

void mark_own_threads(void)
{
    mark = BEST_EFFORT | (DEFAULT_LEVEL - 1);
    if (priority_of(0) == mark)
        mark = BEST_EFFORT | (DEFAULT_LEVEL + 1);
    syscall(SYS_ioprio_set, ONE_THREAD, 0, mark);
}

/* How many threads outlive the main one, or 0 while that one runs. */
static int surviving_threads(void)
{
    char line[STAT_BYTES] = "", state;
    FILE *file = fopen("/proc/self/stat", "re");
    if (!file)
        return 0;
    /* The program's name comes in brackets, and may hold any character. */
    const char *fields = fread(line, 1, sizeof line - 1, file) ? strrchr(line, ')') : NULL;
    fclose(file);
    /* The main thread stays as a zombie, and is counted. */
    const char *format = ") %c %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %d";
    int count;
    return fields && sscanf(fields, format, &state, &count) == 2 && state == 'Z' ? count - 1 : 0;
}

static bool program_has_ended(void)
{
    int survivors = surviving_threads(), own = 0, others = 0;
    DIR *threads = survivors ? opendir("/proc/self/task") : NULL;
    if (!threads)
        return false;
    for (struct dirent *entry; (entry = readdir(threads));) {
        int thread = atoi(entry->d_name);
        if (thread && thread != getpid())
            priority_of(thread) == mark ? own++ : others++;
    }
    closedir(threads);
    /* A listing can miss threads that come and go, so it must agree with the kernel's count. */
    return others == 0 && own == survivors;
}

static void *exit_process(void *unused)
{
    (void)unused;
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    exit(EXIT_SUCCESS);
}

void exit_if_program_has_ended(void)
{
    static bool is_exiting;
    /* The program's exit handlers may call the BLAS, so the server has to stay free. */
    pthread_t thread;
    if (!is_exiting && program_has_ended())
        is_exiting = pthread_create(&thread, NULL, exit_process, NULL) == 0;
}
