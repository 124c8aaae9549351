// A HIP library that ends the process, as ROCm's does when a kernel faults.
#include <signal.h>

int hipSetDevice(int device) { return raise(SIGKILL); }
