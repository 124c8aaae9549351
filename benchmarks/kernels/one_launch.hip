// The smallest program that runs a kernel and checks its result.
#include <hip/hip_runtime.h>

__global__ void store(int* at) { *at = 42; }

int main() {
  int *device, host = 0;
  hipMalloc(&device, sizeof host);
  store<<<1, 1>>>(device);
  hipMemcpy(&host, device, sizeof host, hipMemcpyDeviceToHost);
  return host != 42;
}
