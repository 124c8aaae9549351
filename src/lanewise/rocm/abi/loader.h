// What the generated exports of a library use to reach their Python bodies.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
  const char* name;
  // The result when Python cannot be reached.
  uint64_t failure;
  void* callable;
} Function;

typedef union {
  uint64_t bits;
  double real;
} Word;

// The Python module that declares this library's functions.
extern const char python_module[] __attribute__((visibility("hidden")));

uint64_t call_python(Function* function, const uint64_t* words, size_t count)
    __attribute__((visibility("hidden")));
