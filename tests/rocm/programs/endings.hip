// The ways in which a program can end. The first argument chooses one.
#include <hip/hip_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef GREETING
#define GREETING "hello"
#endif

__global__ void store(int* at) { *at = 1; }
__global__ void spin(volatile int* flag) {
  flag[1] = 1;
  while (!*flag) {}
}
__global__ void unimplemented() { asm volatile(".long 0xffffffff"); }

static const char* last_words = "";
__attribute__((destructor)) static void at_unload() { fputs(last_words, stdout); }

int main(int argc, char** argv) {
  auto is = [&](const char* ending) { return !strcmp(argv[1], ending); };
  static int* memory;
  hipHostMalloc(&memory, 8);
  memory[0] = memory[1] = 0;
  if (is("arguments")) {
    printf(GREETING);
    for (int n = 2; n < argc; ++n) printf(" [%s]", argv[n]);
    return 7;
  }
  if (is("ignored") || is("exit")) last_words = ".";
  if (is("exit")) {
    atexit([] { printf(" freed %d", hipFree(memory)); });
    printf("unfinished line");
    exit(9);
  }
  if (is("queued")) {
    hipLaunchHostFunc(0, [](void*) { usleep(50000); }, nullptr);
    store<<<1, 1>>>(memory);
    hipLaunchHostFunc(0, [](void*) { printf("stored %d", *memory); }, nullptr);
  }
  if (is("ignored") || is("checked")) store<<<1, 1>>>((int*)16);
  if (is("checked")) {
    const hipError_t first = hipDeviceSynchronize(), second = hipMemset(memory, 0, 4);
    hipDeviceReset();
    printf("%s %s %s", hipGetErrorName(first), hipGetErrorName(second), hipGetErrorName(hipDeviceSynchronize()));
    return 5;
  }
  if (is("default stream")) {
    hipStream_t other;
    hipStreamCreate(&other);
    hipStreamWaitValue32(other, memory, 1, hipStreamWaitValueEq);
    store<<<1, 1>>>(memory);
    printf("%d", hipStreamSynchronize(other) + *memory);
  }
  if (is("unimplemented")) unimplemented<<<1, 1>>>();
  if (is("spin")) {
    spin<<<1, 1>>>(memory);
    while (!((volatile int*)memory)[1]) usleep(1000);
    puts("spinning");
    fflush(stdout);
    puts(hipGetErrorName(hipDeviceSynchronize()));
  }
  exit(0);
}
