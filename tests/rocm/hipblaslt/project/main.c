#include <hipblaslt/hipblaslt.h>
#include <stdio.h>

int main(void) {
  const float one = 1, zero = 0, values[] = {1, 2, 3, 4};
  float *a, *d, squared[4];
  hipblasLtHandle_t handle;
  hipblasLtMatmulDesc_t desc;
  hipblasLtMatrixLayout_t layout;
  if (hipMalloc((void**)&a, sizeof values) || hipMalloc((void**)&d, sizeof values) ||
      hipMemcpy(a, values, sizeof values, hipMemcpyHostToDevice) || hipblasLtCreate(&handle) ||
      hipblasLtMatmulDescCreate(&desc, HIPBLAS_COMPUTE_32F, HIP_R_32F) ||
      hipblasLtMatrixLayoutCreate(&layout, HIP_R_32F, 2, 2, 2) ||
      hipblasLtMatmul(handle, desc, &one, a, layout, a, layout, &zero, d, layout, d, layout, 0, 0, 0, 0) ||
      hipMemcpy(squared, d, sizeof squared, hipMemcpyDeviceToHost))
    return 1;
  printf("%g %g %g %g\n", squared[0], squared[1], squared[2], squared[3]);
  return hipblasLtDestroy(handle);
}
