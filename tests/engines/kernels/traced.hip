// Kernels whose waves mostly do the same, and sometimes do not.
#define KERNEL extern "C" __global__ void

KERNEL scale(const int* in, int* out, int n, int factor) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = factor * in[i];
}

// Each lane reads what its neighbour then overwrites.
KERNEL shift_in_place(int* rows) {
  int* row = rows + blockIdx.x * 128;
  const int left = row[threadIdx.x];
  __builtin_amdgcn_wave_barrier();
  row[threadIdx.x + 1] = left;
  __builtin_amdgcn_wave_barrier();
  row[threadIdx.x] += 1;
}

KERNEL blur(const int* in, int* out, int width) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  out[y * width + x] = in[y * width + max(x - 1, 0)] + in[y * width + min(x + 1, width - 1)];
}

KERNEL swap_pairs(const int4* in, int4* out) {
  const unsigned i = blockIdx.x * 64 + threadIdx.x;
  const int4 four = in[2 * i];
  out[i] = make_int4(four.y, four.x, four.w, four.z);
}

KERNEL first_awaits_second(int* done, int waits) {
  while (waits && blockIdx.x == 0 && !__atomic_load_n(done + 1, __ATOMIC_RELAXED)) {}
  __atomic_store_n(done + blockIdx.x, 1, __ATOMIC_RELAXED);
}
