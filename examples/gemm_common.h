// What the two GEMM examples share: the tiling, the copy into LDS, and the host program.
//
// Both compute c[i][j] = sum of a[i][p] * b[j][p] over p, with f16 inputs and f32 sums. All three matrices
// are row-major: a is m × k, b is n × k and c is m × n. m and n are multiples of TILE, and k of TILE_K.
#pragma once

#include <hip/hip_runtime.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <vector>

using f16 = _Float16;
template <class T, int N>
using vec = T __attribute__((ext_vector_type(N)));

constexpr int THREADS = 256;  // in a workgroup
constexpr int TILE = 128;     // A workgroup computes TILE × TILE elements of c,
constexpr int TILE_K = 32;    // and adds TILE_K products to each at a time.

// Padding each row by 16 bytes spreads a column over the LDS banks.
struct alignas(16) LdsTile {
  f16 rows[TILE][TILE_K + 8];

  template <int N>
  __device__ vec<f16, N> read(int row, int column) const {
    using Unaligned = vec<f16, N> __attribute__((aligned(N < 8 ? 2 * N : 16)));
    return *reinterpret_cast<const Unaligned*>(&rows[row][column]);
  }

  // The whole workgroup copies one tile, 16 bytes a thread at a time.
  __device__ void fill(const f16* corner, int stride) {
    using Chunk = vec<f16, 8>;
    constexpr int CHUNKS_IN_ROW = TILE_K / 8, ROWS_AT_ONCE = THREADS / CHUNKS_IN_ROW;
    const int column = threadIdx.x % CHUNKS_IN_ROW * 8;
#pragma unroll
    for (int first_row = 0; first_row < TILE; first_row += ROWS_AT_ONCE) {
      const int row = first_row + threadIdx.x / CHUNKS_IN_ROW;
      *reinterpret_cast<Chunk*>(&rows[row][column]) =
          *reinterpret_cast<const Chunk*>(corner + row * stride + column);
    }
  }
};

#define CHECK(call)                                                     \
  do {                                                                  \
    if (hipError_t status = (call); status != hipSuccess) {             \
      fprintf(stderr, "%s failed: %s\n", #call, hipGetErrorString(status)); \
      exit(1);                                                          \
    }                                                                   \
  } while (0)

// Integers from -4 to 4. Every sum of their products is exact in f32, whatever its order.
inline std::vector<int8_t> random_matrix(int size) {
  std::vector<int8_t> values(size_t(size) * size);
  for (int8_t& value : values) value = rand() % 9 - 4;
  return values;
}

inline f16* upload(const std::vector<int8_t>& values) {
  const std::vector<f16> halves(values.begin(), values.end());
  f16* on_device;
  CHECK(hipMalloc(&on_device, halves.size() * sizeof(f16)));
  CHECK(hipMemcpy(on_device, halves.data(), halves.size() * sizeof(f16), hipMemcpyHostToDevice));
  return on_device;
}

// Checks c in O(size²) steps, with exact integers.
inline bool is_product(const int8_t* a, const int8_t* b, const float* c, size_t size) {
  // One element of each row, by the definition.
  for (size_t i = 0; i < size; ++i) {
    const size_t j = rand() % size;
    int expected = 0;
    for (size_t p = 0; p < size; ++p) expected += a[i * size + p] * b[j * size + p];
    if (c[i * size + j] != expected) {
      fprintf(stderr, "c[%zu][%zu] is %g, not %d\n", i, j, c[i * size + j], expected);
      return false;
    }
  }

  // Every element, by Freivalds' test: for a random vector r, c r must equal a (bᵀ r).
  std::vector<int64_t> r(size), b_r(size);
  for (size_t j = 0; j < size; ++j) {
    r[j] = 1 + rand() % (1 << 24);
    for (size_t p = 0; p < size; ++p) b_r[p] += b[j * size + p] * r[j];
  }
  for (size_t i = 0; i < size; ++i) {
    int64_t difference = 0;
    for (size_t j = 0; j < size; ++j) {
      const float value = c[i * size + j];
      if (!(value > -0x1p24f && value < 0x1p24f) || value != int(value)) {
        fprintf(stderr, "c[%zu][%zu] is %g, which no sum of these integers gives\n", i, j, value);
        return false;
      }
      difference += int(value) * r[j] - a[i * size + j] * b_r[j];
    }
    if (difference != 0) {
      fprintf(stderr, "row %zu of c is wrong\n", i);
      return false;
    }
  }
  return true;
}

inline int parse_size(int argc, char** argv) {
  constexpr int LARGEST = 16384;
  if (argc < 2) return 1024;
  char* end;
  const long size = strtol(argv[1], &end, 10);
  if (argc > 2 || *end || size < TILE || size > LARGEST || size % TILE) {
    fprintf(stderr, "The one argument is the size: a multiple of %d, from %d to %d.\n", TILE, TILE, LARGEST);
    exit(2);
  }
  return size;
}

inline double seconds_now() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

// Multiplies two random square matrices with `kernel`, checks the product and prints the rate.
template <void kernel(const f16*, const f16*, float*, int, int, int)>
int run_gemm(const char* name, int argc, char** argv) {
  const int size = parse_size(argc, argv);
  hipDeviceProp_t device;
  CHECK(hipGetDeviceProperties(&device, 0));

  const std::vector<int8_t> a = random_matrix(size), b = random_matrix(size);
  std::vector<float> c(a.size());
  const size_t c_bytes = c.size() * sizeof(float);
  f16 *device_a = upload(a), *device_b = upload(b);
  float* device_c;
  CHECK(hipMalloc(&device_c, c_bytes));

  const auto timed_launch = [&] {
    CHECK(hipMemset(device_c, 0xFF, c_bytes));  // NaNs, so that an element left unwritten shows
    CHECK(hipDeviceSynchronize());
    const double start = seconds_now();
    kernel<<<dim3(size / TILE, size / TILE), THREADS>>>(device_a, device_b, device_c, size, size, size);
    CHECK(hipGetLastError());
    CHECK(hipDeviceSynchronize());
    return seconds_now() - start;
  };
  timed_launch();  // a warm-up
  const double seconds = timed_launch();

  CHECK(hipMemcpy(c.data(), device_c, c_bytes, hipMemcpyDeviceToHost));
  CHECK(hipFree(device_a));
  CHECK(hipFree(device_b));
  CHECK(hipFree(device_c));

  printf("%s %d x %d x %d on %s: ", name, size, size, size, device.gcnArchName);
  if (!is_product(a.data(), b.data(), c.data(), size)) {
    puts("FAIL");
    return 1;
  }
  printf("PASS, %.3f ms, %.1f GFLOP/s\n", seconds * 1e3, 2e-9 * size * size * size / seconds);
  return 0;
}
