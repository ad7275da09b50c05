/* Starts Python, or joins the program's own, and passes requests to entry.py.
 *
 * Every function is looked up by name. So the library needs no headers of Python's to build, and a
 * program that offloads nothing never loads libpython.
 */
#include <dlfcn.h>
#include <stdalign.h>
#include <sys/types.h>

#include "library.h"

#define PYTHON(type, name, parameters) ((type(*) parameters)dlsym(libpython, #name))

/* Py_file_input */
enum { STATEMENTS = 257 };

typedef struct {
    int is_failure;
    const char *function, *message;
    int exit_code;
} PyStatus;

/* Python's own functions fill these in. Each has room for far more than any version needs. */
typedef struct {
    int before_utf8_mode[7], utf8_mode, rest[56];
} PyPreConfig;
typedef struct {
    alignas(max_align_t) char bytes[4096];
} PyConfig;

static void *libpython = RTLD_DEFAULT;
/* The function `serve` of entry.py. */
static void *serve;

ProgramsPython programs_python(void)
{
    int (*is_running)(void) = PYTHON(int, Py_IsInitialized, (void));
    return !is_running ? NO_PYTHON : is_running() ? RUNNING_PYTHON : STOPPED_PYTHON;
}

static int take_lock(void)
{
    return PYTHON(int, PyGILState_Ensure, (void))();
}

static void give_back_lock(int state)
{
    PYTHON(void, PyGILState_Release, (int))(state);
}

void without_python_lock(void (*wait)(Request *), Request *request)
{
    /* Taking the lock first makes it all one whether the caller holds it. */
    int state = take_lock();
    /* This module takes the first thread that imports it for the main one, and Python would wait
     * for that thread at its exit. So it must not be the server. */
    if (!request->routine)
        PYTHON(int, PyRun_SimpleStringFlags, (const char *, void *))(
            "__import__('threading')", NULL);
    void *thread = PYTHON(void *, PyEval_SaveThread, (void))();
    wait(request);
    PYTHON(void, PyEval_RestoreThread, (void *))(thread);
    give_back_lock(state);
}

/* An isolated Python reads no variables, and leaves the locale and the standard streams alone. */
static const char *start_isolated(void)
{
    /* Python's extension modules expect its symbols to be global. */
    void *handle = dlopen(libpython_path, RTLD_NOW | RTLD_GLOBAL);
    if (!handle)
        return dlerror();
    libpython = handle;

    PyPreConfig early;
    PYTHON(void, PyPreConfig_InitIsolatedConfig, (PyPreConfig *))(&early);
    early.utf8_mode = 1;
    PyStatus status = PYTHON(PyStatus, Py_PreInitialize, (PyPreConfig *))(&early);

    PyConfig config;
    PYTHON(void, PyConfig_InitIsolatedConfig, (PyConfig *))(&config);
    /* Python finds its standard library, and any virtual environment, from the program's name. */
    const char *words[] = {python_executable};
    if (!status.is_failure)
        status = PYTHON(PyStatus, PyConfig_SetBytesArgv, (PyConfig *, ssize_t, const char **))(
            &config, 1, words);
    if (!status.is_failure)
        status = PYTHON(PyStatus, Py_InitializeFromConfig, (PyConfig *))(&config);
    PYTHON(void, PyConfig_Clear, (PyConfig *))(&config);
    if (status.is_failure)
        return status.message ? status.message : "it has exited";
    PYTHON(void *, PyEval_SaveThread, (void))();
    return NULL;
}

static bool run(const char *source, void *names)
{
    void *result = PYTHON(void *, PyRun_StringFlags, (const char *, int, void *, void *, void *))(
        source, STATEMENTS, names, names, NULL);
    if (!result)
        PYTHON(void, PyErr_Print, (void))();
    return result;
}

bool start_python(bool is_programs)
{
    const char *failure = is_programs ? NULL : start_isolated();
    if (!failure) {
        /* This hold is never given back, so the thread's state lasts from call to call. */
        take_lock();
        void *names = PYTHON(void *, PyDict_New, (void))();
        if ((is_programs || run(python_setup, names)) && run(python_entry, names))
            serve = PYTHON(void *, PyDict_GetItemString, (void *, const char *))(names, "serve");
        PYTHON(void *, PyEval_SaveThread, (void))();
    }
    if (!serve)
        warn("no call can reach the device: Python does not start (%s). If it has moved, run "
             "`clblas cblas build` again", failure ? failure : "see above");
    return serve;
}

Status ask_python(const Request *request)
{
    int state = take_lock();
    const unsigned long long address = (uintptr_t)request->arguments;
    void *result = PYTHON(void *, PyObject_CallFunction, (void *, const char *, ...))(
        serve, "zKk", request->routine, address, request->thread);
    Status status = request->routine ? HALF_WRITTEN : NO_DEVICE;
    if (result) {
        status = PYTHON(long, PyLong_AsLong, (void *))(result);
        PYTHON(void, Py_DecRef, (void *))(result);
    } else {
        PYTHON(void, PyErr_Print, (void))();
    }
    give_back_lock(state);
    return status;
}
