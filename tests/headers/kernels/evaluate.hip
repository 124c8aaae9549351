// Stores a row for each expression in ROWS. Each thread has its own a, b and c, of type IN.

#define ROW(...) *out = (__VA_ARGS__), out += gridDim.x * blockDim.x;

template <class T, class Change>
__device__ T after(T value, Change change) { return change(value), value; }
#define AFTER(value, ...) after(value, [=](auto& v) { __VA_ARGS__; })

template <class T>
__device__ T holding(unsigned codes) {
  T packed;
  packed.__x = codes;
  return packed;
}

extern "C" __global__ void evaluate(OUT* out, const void* inputs) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  const IN* mine = static_cast<const IN*>(inputs) + 3 * i;
  IN a = mine[0], b = mine[1], c = mine[2];
  out += i;
  ROWS
}
