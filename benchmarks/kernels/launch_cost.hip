// Prints the microseconds that one launch of a tiny kernel costs: to queue, in a burst, and with a wait.
#include <hip/hip_runtime.h>
#include <semaphore.h>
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
  int *total, expected = 0;
  sem_t gate;
  hipHostMalloc(&total, sizeof *total);
  sem_init(&gate, 0, 0);
  *total = 0;
  auto launch = [&](int amount) {
    add<<<1, 1>>>(total, amount);
    expected += amount;
  };
  launch(1);
  hipDeviceSynchronize();

  for (int round = 1; round <= ROUNDS; ++round) {
    // While the stream is held, no kernel competes with the caller.
    hipLaunchHostFunc(0, [](void* gate) { sem_wait((sem_t*)gate); }, &gate);
    double start = microseconds();
    for (int n = 0; n < LAUNCHES; ++n) launch(n);
    const double queued = microseconds() - start;
    sem_post(&gate);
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
