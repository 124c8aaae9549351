// Softmax, layer norm and amax through the C library, one after another on a stream.
#include <hip/hip_runtime_api.h>
#include <hipblaslt/hipblaslt-ext-op.h>

#include <assert.h>
#include <math.h>
#include <string.h>

int main() {
  const float x[2][2] = {{0, logf(3)}, {5, 5}}, scale = 64;
  struct Memory { float x[4], y[4], mean[2], invvar[2], peak, scale; hipblaslt_f8_fnuz codes[4]; } host = {}, *device;
  memcpy(host.x, x, sizeof x);
  host.scale = scale;
  hipStream_t stream;
  assert(!hipStreamCreate(&stream) && !hipMalloc(&device, sizeof host));
  assert(!hipMemcpyAsync(device, &host, sizeof host, hipMemcpyHostToDevice, stream));

  assert(!hipblasltExtSoftmax(HIP_R_32F, 2, 2, 1, device->x, device->x, stream));
  assert(!hipblasltExtLayerNorm(HIP_R_32F, device->y, device->mean, device->invvar, device->x, 2, 2, 0.1875f, nullptr, nullptr, stream));
  assert(!hipblasltExtAMaxWithScale(HIP_R_32F, HIP_R_32F, HIP_R_8F_E4M3_FNUZ, &device->peak, device->codes, device->x, &device->scale, 2, 2, stream));
  assert(!hipblasltExtAMax(HIP_R_32F, HIP_R_32F, &device->scale, device->y, 1, 4, stream));
  assert(!hipMemcpyAsync(&host, device, sizeof host, hipMemcpyDeviceToHost, stream) && !hipStreamSynchronize(stream));

  auto near = [](float a, float b) { return fabsf(a - b) < 1e-6f; };
  assert(near(host.x[0], 0.25f) && near(host.x[1], 0.75f) && host.x[2] == 0.5f);
  assert(near(host.mean[0], 0.5f) && near(host.invvar[0], 2) && near(host.y[0], -0.5f) && host.y[3] == 0);
  assert(near(host.peak, 0.75f) && near(host.scale, 0.5f) && float(host.codes[1]) == 48 && float(host.codes[3]) == 32);

  assert(hipblasltExtSoftmax(HIP_R_16F, 2, 2, 1, device->y, device->x, stream) == HIPBLAS_STATUS_NOT_SUPPORTED);
  assert(hipblasltExtSoftmax(HIP_R_32F, 2, 2, 0, device->y, device->x, stream) == HIPBLAS_STATUS_NOT_SUPPORTED);
  assert(hipblasltExtSoftmax(HIP_R_32F, 100, 2, 1, device->x, device->x, stream) == HIPBLAS_STATUS_INVALID_VALUE);
  assert(hipblasltExtAMax(HIP_R_32F, HIP_R_32F, nullptr, device->x, 2, 2, stream) == HIPBLAS_STATUS_INVALID_VALUE);
  assert(hipblasltExtAMax(HIP_R_32F, HIP_R_32F, device->y, device->x, 0, 2, stream) == HIPBLAS_STATUS_INVALID_VALUE);
}
