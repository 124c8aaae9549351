struct Pair {
  int* target;
  int value;
};

__device__ int counter = 5;
__constant__ float weights[4] = {1, 2, 3, 4};

extern "C" __global__ void saxpy(float a, const float* x, float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}

extern "C" __global__ void widen(double* out, signed char a, unsigned short b, int c, unsigned d, long e,
                                 bool f, _Float16 g, float h, double i) {
  const double all[] = {(double)a, (double)b, (double)c, (double)d, (double)e, (double)f, (double)g, h, i};
  for (int n = 0; n < 9; ++n) out[n] = all[n];
}

extern "C" __global__ void bfloat_bits(unsigned short* out, __bf16 value) {
  *out = __builtin_bit_cast(unsigned short, value);
}

template <class T>
__global__ void store(T* out, T value) { *out = value; }
template __global__ void store<float>(float*, float);

extern "C" __global__ void through_struct(Pair pair) { *pair.target = pair.value; }

extern "C" __global__ void weigh(float* out) {
  out[threadIdx.x] = weights[threadIdx.x];
  if (threadIdx.x == 0) ++counter;
}

extern "C" __global__ void reverse(int* data) {
  extern __shared__ int staged[];
  staged[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}

extern "C" __global__ void shape(unsigned* out) {
  const unsigned all[] = {gridDim.x, gridDim.y, gridDim.z, blockDim.x, blockDim.y, blockDim.z};
  for (int n = 0; n < 6; ++n) out[n] = all[n];
}

extern "C" __global__ void spin(volatile int* flag) {
  while (!*flag) {}
}
