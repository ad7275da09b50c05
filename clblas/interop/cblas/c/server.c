/* The thread that makes all calls on the device, one at a time.
 *
 * Python and the driver thus never run on a caller's stack, nor with its locale or its rounding
 * mode. The thread blocks signals, and so do all those that it starts, so the program's signals go
 * to the program's threads.
 */
#include <fenv.h>
#include <locale.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <time.h>

#include "library.h"

/* A driver's compiler runs on this stack. */
enum { STACK_BYTES = 16 << 20 };
/* An idle server checks this often whether the program's threads have all ended. */
enum { POLL_NANOSECONDS = 250000000, SECOND = 1000000000 };

static _Atomic enum { UNKNOWN, READY, UNUSABLE } device;
static bool has_server, uses_programs_python;
_Thread_local bool is_server;

/* The caller that holds `turn` owns `pending`. */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static sem_t asked, answered;
static Request *pending;

static void await(sem_t *semaphore)
{
    /* A signal's handler may cut the wait short. */
    while (sem_wait(semaphore) != 0) {}
}

static void await_request(void)
{
    for (;;) {
        struct timespec deadline;
        clock_gettime(CLOCK_REALTIME, &deadline);
        deadline.tv_nsec += POLL_NANOSECONDS;
        deadline.tv_sec += deadline.tv_nsec / SECOND;
        deadline.tv_nsec %= SECOND;
        if (sem_timedwait(&asked, &deadline) == 0)
            return;
        exit_if_program_has_ended();
    }
}

static void *serve(void *unused)
{
    is_server = true;
    mark_own_threads();
    fesetenv(FE_DFL_ENV);
    uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
    note_programs_libraries();
    save_signal_handlers();
    bool has_python = start_python(uses_programs_python);
    restore_signal_handlers();
    for (;;) {
        await_request();
        save_signal_handlers();
        pending->status = has_python ? ask_python(pending) : NO_DEVICE;
        restore_signal_handlers();
        sem_post(&answered);
    }
    return unused;
}

/* A fork copies neither the server nor the driver's threads. */
static void after_fork(void)
{
    device = UNUSABLE;
}

int start_thread(void *(*function)(void *), void *argument)
{
    sigset_t blocked, callers;
    sigfillset(&blocked);
    /* The kernel would end the process at once, and in silence, on a fault that is blocked. */
    const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);

    pthread_t thread;
    pthread_sigmask(SIG_SETMASK, &blocked, &callers);
    int error = pthread_create(&thread, &attributes, function, argument);
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    pthread_attr_destroy(&attributes);
    return error;
}

static bool start_server(void)
{
    sem_init(&asked, 0, 0);
    sem_init(&answered, 0, 0);
    int error = start_thread(serve, NULL);
    if (error)
        warn("no call can reach the device: no thread can be started (%s)", strerror(error));
    return !error;
}

static void take_turn(Request *request)
{
    /* The server writes to the caller's arrays until it answers. */
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    pthread_mutex_lock(&turn);
    if (!has_server && device != UNUSABLE && !(has_server = start_server()))
        device = UNUSABLE;
    request->status = device == UNUSABLE ? NO_DEVICE : DONE;
    if (device == UNKNOWN || (device == READY && request->routine)) {
        pending = request;
        sem_post(&asked);
        await(&answered);
        if (request->status == NO_DEVICE)
            device = UNUSABLE;
        else if (request->status == DONE)
            device = READY;
    }
    pthread_mutex_unlock(&turn);
    pthread_setcancelstate(cancellation, NULL);
}

static Status ask(const char *routine, const void *arguments)
{
    Request request = {routine, arguments, (unsigned long)pthread_self(), LEFT_TO_HOST};
    if (!uses_programs_python)
        take_turn(&request);
    else if (programs_python() == RUNNING_PYTHON)
        without_python_lock(take_turn, &request);
    return request.status;
}

static void look_at_process(void)
{
    pthread_atfork(NULL, NULL, after_fork);
    ProgramsPython python = programs_python();
    uses_programs_python = python != NO_PYTHON;
    if (python == STOPPED_PYTHON)
        warn("no call can reach the device until this program starts its own Python");
}

bool device_is_ready(Routine *table)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    /* A call on the server's thread comes from the numpy that clblas itself uses. */
    if (is_server || device == UNUSABLE)
        return false;
    pthread_once(&once, look_at_process);
    return device == READY || ask(NULL, table) == DONE;
}

Status call_device(const char *routine, const int64_t *arguments)
{
    return ask(routine, arguments);
}
