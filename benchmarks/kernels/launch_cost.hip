// Prints the microseconds that one launch of a tiny kernel costs: to queue, in a burst, and with a wait.
#include <hip/hip_runtime.h>
#include <stdio.h>
#include <time.h>

enum { LAUNCHES = 1000, ROUNDS = 7 };

__global__ void add(int* total, int amount) { *total += amount; }

static double microseconds() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

int main() {
  int *total, *gate, expected = 0;
  hipHostMalloc(&total, sizeof *total);
  hipHostMalloc(&gate, sizeof *gate);
  *total = *gate = 0;
  auto launch = [&](int amount) {
    add<<<1, 1>>>(total, amount);
    expected += amount;
  };
  launch(1);
  hipDeviceSynchronize();

  for (int round = 1; round <= ROUNDS; ++round) {
    // While the stream is held, no kernel competes with the caller.
    hipStreamWaitValue32(0, gate, round, hipStreamWaitValueEq);
    double start = microseconds();
    for (int n = 0; n < LAUNCHES; ++n) launch(n);
    const double queued = microseconds() - start;
    __atomic_store_n(gate, round, __ATOMIC_RELEASE);
    hipDeviceSynchronize();

    start = microseconds();
    for (int n = 0; n < LAUNCHES; ++n) launch(n);
    hipDeviceSynchronize();
    const double burst = microseconds() - start;

    start = microseconds();
    for (int n = 0; n < LAUNCHES; ++n) {
      launch(n);
      hipDeviceSynchronize();
    }
    printf("%f %f %f\n", queued / LAUNCHES, burst / LAUNCHES, (microseconds() - start) / LAUNCHES);
  }
  return hipGetLastError() != hipSuccess || *total != expected;
}
