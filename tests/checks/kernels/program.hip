// A program with a missing wait, or with the fault that its first argument names.
#include <hip/hip_runtime.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <thread>

__global__ void hasty(int* data) {
  int value;
  asm volatile("global_load_dword %0, %1, off" : "=v"(value) : "v"(data));
  asm volatile("v_xor_b32 %0, 1, %0" : "+v"(value));  // use
}

__global__ void waits_for(volatile int* flag) {
  while (!*flag) {}  // poll
}

__global__ void clears(int* target) {
  assert(target);  // assertion
  *target = 0;     // store
}

int main(int argc, char** argv) {
  int* data;
  hipMalloc(&data, 4);
  hipMemset(data, 0, 4);
  if (argc == 1) {
    for (int launch = 0; launch < 3; ++launch) hasty<<<4, 128>>>(data);
  } else if (!strcmp(argv[1], "freed") || !strcmp(argv[1], "null")) {
    hipFree(data);
    clears<<<1, 1>>>(argv[1][0] == 'f' ? data : nullptr);
    if (hipDeviceSynchronize() != hipSuccess) abort();
  } else {
    waits_for<<<1, 1>>>(data);
    const auto release = [=] {
      hipStream_t other;
      hipStreamCreateWithFlags(&other, hipStreamNonBlocking);
      sleep(4);
      hipMemsetAsync(data, 1, 4, other);
    };
    if (!strcmp(argv[1], "late")) release();
    if (!strcmp(argv[1], "thread")) std::thread(release).detach();
  }
  return hipDeviceSynchronize() == hipSuccess ? 0 : 3;
}
