// glibc keeps these out of libc.so, since each must name the object that calls it.

extern void* __dso_handle __attribute__((visibility("hidden")));
int __cxa_atexit(void (*handler)(void*), void* argument, void* owner);
int __cxa_at_quick_exit(void (*handler)(void), void* owner);
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void), void* owner);

int atexit(void (*handler)(void)) { return __cxa_atexit((void (*)(void*))handler, 0, &__dso_handle); }

int at_quick_exit(void (*handler)(void)) { return __cxa_at_quick_exit(handler, &__dso_handle); }

int pthread_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void)) {
  return __register_atfork(prepare, parent, child, &__dso_handle);
}
