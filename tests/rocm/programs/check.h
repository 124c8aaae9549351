// A test program is a list of cases. It runs those that its arguments name, and prints `ok NAME` for each.
#pragma once

#include <hip/hip_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                  \
  do {                                                    \
    if (!(condition)) {                                   \
      printf("line %d: %s\n", __LINE__, #condition);      \
      exit(3);                                            \
    }                                                     \
  } while (0)
#define OK(...) CHECK((__VA_ARGS__) == 0)
#define FAILS(status, ...) CHECK((__VA_ARGS__) == status)

struct Case {
  Case(const char* name, void (*run)()) : name(name), run(run), next(first) { first = this; }
  const char* name;
  void (*run)();
  Case* next;
  static inline Case* first;
};

#define CASE(name)                        \
  static void name();                     \
  static Case name##_case(#name, name);   \
  static void name()

template <class T>
T* pinned(size_t count) {
  T* memory;
  OK(hipHostMalloc(&memory, count * sizeof(T)));
  memset((void*)memory, 0, count * sizeof(T));
  return memory;
}

template <class T>
T fetch(const T* device) {
  T value;
  OK(hipMemcpy(&value, device, sizeof value, hipMemcpyDeviceToHost));
  return value;
}

int main(int argc, char** argv) {
  for (int n = 1; n < argc; ++n) {
    for (Case* each = Case::first; each; each = each->next) {
      if (strcmp(each->name, argv[n])) continue;
      each->run();
      hipGetLastError();
      printf("ok %s\n", each->name);
    }
  }
}
