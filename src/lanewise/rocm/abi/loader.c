// Reaches Python from a C library: the interpreter that the process has, or else one that it starts.
// Only the stable ABI is used, found by name, so one binary serves every version of Python.

#define _GNU_SOURCE
#include "loader.h"

#include <dlfcn.h>
#include <fenv.h>
#include <libgen.h>
#include <limits.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef struct Object Object;
typedef struct ThreadState ThreadState;

#define PYTHON_FUNCTIONS(X)                                       \
  X(int, Py_IsInitialized, void)                                  \
  X(void, Py_InitializeEx, int)                                   \
  X(void, Py_SetProgramName, const wchar_t*)                      \
  X(wchar_t*, Py_DecodeLocale, const char*, size_t*)              \
  X(void, Py_DecRef, Object*)                                     \
  X(int, PyGILState_Ensure, void)                                 \
  X(void, PyGILState_Release, int)                                \
  X(ThreadState*, PyGILState_GetThisThreadState, void)            \
  X(ThreadState*, PyEval_SaveThread, void)                        \
  X(void, PyEval_RestoreThread, ThreadState*)                     \
  X(Object*, PyImport_ImportModule, const char*)                  \
  X(Object*, PyObject_CallMethod, Object*, const char*, const char*, ...) \
  X(Object*, PyObject_CallFunctionObjArgs, Object*, ...)          \
  X(Object*, PyBytes_FromStringAndSize, const char*, ssize_t)     \
  X(unsigned long long, PyLong_AsUnsignedLongLongMask, Object*)   \
  X(int, PyErr_ExceptionMatches, Object*)                         \
  X(void, PyErr_Clear, void)                                      \
  X(void, PyErr_SetInterrupt, void)                               \
  X(void, PyErr_WriteUnraisable, Object*)

#define DECLARE(Result, name, ...) static Result (*name)(__VA_ARGS__);
PYTHON_FUNCTIONS(DECLARE)
static Object** keyboard_interrupt;

extern void* __dso_handle __attribute__((visibility("hidden")));
int __cxa_thread_atexit_impl(void (*handler)(void*), void* argument, void* owner);

static int is_ready;
static __thread int is_known_thread;

static int find_functions(void) {
#define FIND(Result, name, ...) \
  if (!(name = dlsym(RTLD_DEFAULT, #name))) return 0;
  PYTHON_FUNCTIONS(FIND)
  return (keyboard_interrupt = dlsym(RTLD_DEFAULT, "PyExc_KeyboardInterrupt")) != NULL;
}

// The file beside this library that names libpython and the interpreter, each ended by a zero byte.
static FILE* open_description(void) {
  Dl_info self;
  char library[PATH_MAX], path[PATH_MAX + 32];
  if (!dladdr(python_module, &self) || !realpath(self.dli_fname, library)) return NULL;
  snprintf(path, sizeof path, "%s/lanewise-python", dirname(library));
  return fopen(path, "re");
}

static void start_python(FILE* description) {
  char paths[2 * PATH_MAX + 2] = {0};
  fread(paths, 1, sizeof paths - 2, description);
  if (!find_functions() && !(*paths && dlopen(paths, RTLD_NOW | RTLD_GLOBAL) && find_functions())) {
    const char* reason = *paths ? dlerror() : "this Python has no shared library. Install its libpython package";
    fprintf(stderr, "lanewise: cannot start Python: %s.\n", reason);
    return;
  }
  // Python would change the program's locale, and its signal module would take over Ctrl-C.
  char* locale = strdup(setlocale(LC_CTYPE, NULL));
  struct sigaction on_interrupt;
  sigaction(SIGINT, NULL, &on_interrupt);
  Py_SetProgramName(Py_DecodeLocale(paths + strlen(paths) + 1, NULL));
  // It is never finalized, as exit handlers that were registered earlier still call in.
  Py_InitializeEx(0);
  PyImport_ImportModule("signal");
  sigaction(SIGINT, &on_interrupt, NULL);
  setlocale(LC_CTYPE, locale);
  free(locale);
  PyEval_SaveThread();
}

static void connect_to_python(void) {
  // Our other libraries may be here too, on other threads.
  FILE* description = open_description();
  if (description) flock(fileno(description), LOCK_EX);
  if (!find_functions() || !Py_IsInitialized()) {
    if (description) {
      start_python(description);
    } else {
      fputs("lanewise: this library must stay in the folder that `lanewise root` prints.\n", stderr);
    }
  }
  if (description) fclose(description);
  is_ready = find_functions();
}

static void release_thread_state(void* state) {
  if (!Py_IsInitialized()) return;
  PyEval_RestoreThread(state);
  PyGILState_Release(1);  // PyGILState_UNLOCKED
}

static void finish(void) {
  static Function function = {"__lanewiseFinish"};
  call_python(&function, NULL, 0);
}

static void finish_main_thread(void* unused) { finish(); }

static void greet_thread(void) {
  is_known_thread = 1;
  const int is_main = syscall(SYS_gettid) == getpid();
  if (!PyGILState_GetThisThreadState()) {
    // Without a lasting state, each call would make one, and lose the thread's device and last error.
    PyGILState_Ensure();
    ThreadState* state = PyEval_SaveThread();
    if (!is_main) __cxa_thread_atexit_impl(release_thread_state, state, &__dso_handle);
  }
#ifdef HAS_QUEUED_WORK
  // This runs before any exit handler, so LLVM, which queued kernels may need, is still whole.
  if (is_main) __cxa_thread_atexit_impl(finish_main_thread, NULL, &__dso_handle);
  static int is_registered;
  if (!__atomic_exchange_n(&is_registered, 1, __ATOMIC_RELAXED)) atexit(finish);
#endif
}

static Object* resolve(const char* name) {
  Object* module = PyImport_ImportModule("lanewise.rocm.abi.from_c");
  if (!module) return NULL;
  Object* callable = PyObject_CallMethod(module, "resolve", "ss", python_module, name);
  Py_DecRef(module);
  return callable;
}

static uint64_t call_holding_lock(Function* function, const uint64_t* words, size_t count) {
  Object *data = NULL, *result = NULL;
  uint64_t value = function->failure;
  if ((function->callable || (function->callable = resolve(function->name))) &&
      (data = PyBytes_FromStringAndSize((const char*)words, count * sizeof *words)) &&
      (result = PyObject_CallFunctionObjArgs(function->callable, data, NULL))) {
    value = PyLong_AsUnsignedLongLongMask(result);
  } else if (PyErr_ExceptionMatches(*keyboard_interrupt)) {
    // The Python program that called us gets it on return.
    PyErr_Clear();
    PyErr_SetInterrupt();
  } else {
    PyErr_WriteUnraisable(function->callable);
  }
  Py_DecRef(data);
  Py_DecRef(result);
  return value;
}

uint64_t call_python(Function* function, const uint64_t* words, size_t count) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  // Python and LLVM must not inherit the program's rounding mode, traps or flushing of denormals.
  fenv_t floating_point;
  fegetenv(&floating_point);
  fesetenv(FE_DFL_ENV);
  uint64_t value = function->failure;
  pthread_once(&once, connect_to_python);
  if (is_ready && Py_IsInitialized()) {
    if (!is_known_thread) greet_thread();
    const int lock = PyGILState_Ensure();
    value = call_holding_lock(function, words, count);
    PyGILState_Release(lock);
  }
  fesetenv(&floating_point);
  return value;
}
