template <typename T> __device__ void divide_and_root(const T* a, const T* b, T* quotient, T* root) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    quotient[i] = a[i] / b[i];
    root[i] = __builtin_elementwise_sqrt(a[i]);
}

#define KERNEL(name, T) \
    extern "C" __global__ void name(const T* a, const T* b, T* q, T* r) { divide_and_root(a, b, q, r); }

KERNEL(float16, _Float16)
KERNEL(float32, float)
KERNEL(float64, double)
