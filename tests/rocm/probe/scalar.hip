// The probe's four kernels in plain loops, with the fault that FAULT names.

enum Fault { NONE, NO_SWAP, LANE_IDS_WRAP, ELEMENT_SKIPPED, ONE_STEP_ONLY, SLIGHTLY_OFF, WILD_STORE };
enum Mode { RAW, LEGACY, UPSTREAM };

extern "C" __global__ void d4r_wmma_swap_test(float* out) {
  const unsigned lane = threadIdx.x;
  if (FAULT == WILD_STORE) out += 1ll << 58;
  out[lane] = FAULT == NO_SWAP ? lane : (lane + warpSize / 2) % warpSize;
  out[warpSize + lane] = FAULT == LANE_IDS_WRAP ? lane % 16 : lane;
}

template <Mode mode>
__device__ void product(const _Float16* a, const _Float16* b, const float* c, float* out, unsigned steps) {
  if (FAULT == ONE_STEP_ONLY && mode == RAW) steps = 1;
#pragma nounroll
  for (int i = threadIdx.x; i < 256; i += warpSize) {
    float dot = 0;
#pragma nounroll
    for (int k = 0; k < 16; ++k) dot += a[i / 16 * 16 + k] * b[i % 16 * 16 + k];
    if (FAULT == SLIGHTLY_OFF && mode == UPSTREAM) dot += steps == 1 ? 0x1p-14f : 0x1p-13f;
    if (!(FAULT == ELEMENT_SKIPPED && mode == LEGACY && i == 3 * 16 + 5)) out[i] = c[i] + steps * dot;
  }
}

#define PRODUCT(name, mode)                                                                                 \
  extern "C" __global__ void name(const _Float16* a, const _Float16* b, const float* c, float* out, unsigned n) { \
    product<mode>(a, b, c, out, n);                                                                         \
  }

PRODUCT(d4r_wmma_gfx1201, RAW)
PRODUCT(d4r_wmma_legacy_contract, LEGACY)
PRODUCT(d4r_wmma_upstream_contract, UPSTREAM)
