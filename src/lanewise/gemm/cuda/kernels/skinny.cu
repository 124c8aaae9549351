// The product where B has few rows, so that reading A is all that counts.
// A goes from memory to registers as it is stored, and is decoded there. The warps of a block share out K.
#include "epilogue.cuh"
#include "mma.cuh"

// Each thread of four takes a run of RUN codes from a row. Any order of K will do, if A and B agree on it.
constexpr int STEP = 4 * RUN, WARPS = THREADS / 32, SUMS = 4 * DOWN * ACROSS;

template <class Half> INLINE u32 multiply_pairs(u32 x, u32 y) {
  u32 product;
  if constexpr (Half::exponent == 8) asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(product) : "r"(x), "r"(y), "r"(0x80008000));
  else asm("mul.rn.f16x2 %0, %1, %2;" : "=r"(product) : "r"(x), "r"(y));
  return product;
}

// One row's run, to be decoded into pairs of the 16-bit format Half.
template <class Source, class Half> struct Piece {
  using Format = typename Source::Format;
  // Small floats are put in the fields of Half, and one product puts the bias right. That passes over NaNs.
  static constexpr bool by_fields =
      !Format::is_integer && Format::exponent < Half::exponent && Format::specials != IEEE && Format::bits != 6;
  static constexpr int SCALES = Source::folded && Source::block_depth % RUN ? RUN / 8 : 1;

  Run<Format, RUN> codes;
  u32 scales[SCALES];

  template <bool EDGE> INLINE void load(const Arguments& args, int batch, int row, u32 k) {
    int inside = EDGE ? min(k, u32(args.k - RUN)) : k;
    codes = Source::template run<RUN, true>(args, batch, row, inside);
    if constexpr (Source::folded || Source::has_factors)
      UNROLL for (int group = 0; group < SCALES; ++group) scales[group] = Source::scale_code(args, batch, row, inside + 8 * group);
    if (inside != k) codes = {};
  }

  INLINE float factor() const {
    if constexpr (Source::has_factors) return Source::decode_scale(scales[0]);
    return 1;
  }

  // The top bit of a byte is set if `pair` passes over a NaN.
  INLINE u32 hidden_nans() const {
    u32 found = 0;
    if constexpr (by_fields && Format::bits == 8) {
      UNROLL for (u32 word : codes.words) {
        u32 magnitudes = word & 0x7F7F7F7F;
        found |= Format::specials == NAN_AT_TOP ? magnitudes + 0x01010101 : word & ~(magnitudes + 0x7F7F7F7F);
      }
    }
    return found;
  }

  // Two of the eight values in `group`: number `place`, and the one four further on.
  INLINE u32 pair(int group, int place) const {
    u32 values;
    if constexpr (same<Format, Half> && same<A::Format, HalfA> && same<B::Format, HalfB>) {
      values = codes.words[4 * group + place];  // Neither operand needs them in that order.
    } else if constexpr (same<Format, Half>) {
      values = __byte_perm(codes.words[4 * group + place / 2], codes.words[4 * group + 2 + place / 2], place % 2 ? 0x7632 : 0x5410);
    } else if constexpr (by_fields) {
      constexpr int gap = Half::exponent - Format::exponent, low = 16 - Format::bits;
      constexpr u32 signs = 0x80008000, magnitudes = (0x7FFF >> low << low >> gap) * 0x10001u;
      if constexpr (Format::bits == 8) {
        u32 top = __byte_perm(codes.words[2 * group], codes.words[2 * group + 1], 0x4400 + 0x1111 * place);
        values = top & signs | top >> gap & magnitudes;
      } else if constexpr (gap >= Format::bits) {
        values = (codes.words[group] >> 4 * place & 0x000F000F) * (1 << low | 1 << (low - gap)) & (signs | magnitudes);
      } else {
        u32 top = codes.words[group] << (low - 4 * place);
        values = top & signs | top >> gap & magnitudes;
      }
      values = multiply_pairs<Half>(values, ((2 * Half::bias - Format::bias) << Half::mantissa) * 0x10001u);
    } else {
      values = Half::encode_pair(Format::decode(codes[8 * group + place]), Format::decode(codes[8 * group + place + 4]));
    }
    if constexpr (Source::folded) {
      float scale = Source::decode_scale(scales[group % SCALES]);
      values = multiply_pairs<Half>(values, Half::encode_pair(scale, scale));
    }
    return values;
  }
};

// Where one operand needs f16 and the other bf16, tf32 holds both.
INLINE void multiply(float* sums, const u32 (&a)[4], const u32 (&b)[2]) {
  if constexpr (same<HalfA, HalfB>) {
    mma<HalfA>(sums, a, b);
  } else {
    UNROLL for (int shift = 0; shift < 32; shift += 16) {
      u32 wide_a[4], wide_b[2];
      UNROLL for (int i = 0; i < 4; ++i) wide_a[i] = __float_as_uint(HalfA::decode(a[i] >> shift & 0xFFFF));
      UNROLL for (int i = 0; i < 2; ++i) wide_b[i] = __float_as_uint(HalfB::decode(b[i] >> shift & 0xFFFF));
      mma<Wide>(sums, wide_a, wide_b);
    }
  }
}

struct Pieces {
  Piece<A, HalfA> a[2 * DOWN];
  Piece<B, HalfB> b[ACROSS];
};

struct Sums {
  float values[SUMS] = {};
  u32 nans_a[2 * DOWN] = {}, nans_b[ACROSS] = {};

  // A thread decodes one row of B, and its sums belong to two others.
  template <class T> static INLINE T of_column(T own, int which) { return __shfl_sync(~0u, own, (threadIdx.x % 4 * 2 + which) * 4); }

  INLINE void add(const Pieces& pieces) {
    constexpr bool has_factors = A::has_factors || B::has_factors;
    float partial[SUMS] = {}, *target = has_factors ? partial : values;
    UNROLL for (int half = 0; half < RUN / 4; ++half) {
      int group = half / 2, place = half % 2 * 2;
      u32 b[ACROSS][2];
      UNROLL for (int j = 0; j < 2 * ACROSS; ++j) b[j / 2][j % 2] = pieces.b[j / 2].pair(group, place + j % 2);
      UNROLL for (int i = 0; i < DOWN; ++i) {
        u32 a[4];
        UNROLL for (int word = 0; word < 4; ++word) a[word] = pieces.a[2 * i + word % 2].pair(group, place + word / 2);
        UNROLL for (int j = 0; j < ACROSS; ++j) multiply(target + 4 * (i * ACROSS + j), a, b[j]);
      }
    }
    UNROLL for (int i = 0; i < 2 * DOWN; ++i) nans_a[i] |= pieces.a[i].hidden_nans();
    UNROLL for (int j = 0; j < ACROSS; ++j) nans_b[j] |= pieces.b[j].hidden_nans();
    if constexpr (has_factors) {
      float columns[2 * ACROSS];
      UNROLL for (int j = 0; j < 2 * ACROSS; ++j) columns[j] = B::has_factors ? of_column(pieces.b[j / 2].factor(), j % 2) : 1;
      UNROLL for (int sum = 0; sum < SUMS; ++sum)
        values[sum] += partial[sum] * (pieces.a[row_of(sum)].factor() * columns[sum / 4 % ACROSS * 2 + sum % 2]);
    }
  }

  // A NaN anywhere in a row reaches every sum that the row takes part in.
  INLINE void restore_nans() {
    auto in_row = [](u32 nans) { return __ballot_sync(~0u, nans & 0x80808080) >> (threadIdx.x & 28) & 15; };
    UNROLL for (int i = 0; i < 2 * DOWN; ++i) nans_a[i] = in_row(nans_a[i]);
    UNROLL for (int j = 0; j < 2 * ACROSS; ++j) {
      u32 in_column = of_column(in_row(nans_b[j / 2]), j % 2);
      UNROLL for (int i = 0; i < 2 * DOWN; ++i)
        if (nans_a[i] | in_column) values[4 * (i / 2 * ACROSS + j / 2) + i % 2 * 2 + j % 2] = __uint_as_float(F32_NAN);
    }
  }

  static INLINE int row_of(int sum) { return sum / (4 * ACROSS) * 2 + sum / 2 % 2; }
};

extern "C" __global__ void __launch_bounds__(THREADS) skinny(const __grid_constant__ Arguments args) {
  constexpr int ROWS = 16 * DOWN, COLUMNS = 8 * ACROSS;
  extern __shared__ float shares[][COLUMNS][ROWS + 4];
  Work work = Work::numbered<ROWS, COLUMNS>(args, blockIdx.x);
  int warp = threadIdx.x / 32, row = threadIdx.x % 32 / 4, member = threadIdx.x % 4;

  auto load = [&](Pieces& pieces, int step) {
    u32 k = work.first_k + step * STEP + member * RUN;
    UNROLL for (int i = 0; i < 2 * DOWN; ++i)
      pieces.a[i].load<!WHOLE_STEPS>(args, work.batch, min(u32(work.row) + 8 * i + row, u32(args.m - 1)), k);
    UNROLL for (int j = 0; j < ACROSS; ++j)
      pieces.b[j].load<!WHOLE_STEPS>(args, work.batch, min(u32(work.column) + 8 * j + row, u32(args.n - 1)), k);
  };

  Sums sums;
  Pieces ring[STAGES];
  int steps = divide_up(work.depth, STEP);
  UNROLL for (int stage = 0; stage < STAGES; ++stage)
    if (warp + stage * WARPS < steps) load(ring[stage], warp + stage * WARPS);
  for (int first = warp; first < steps; first += STAGES * WARPS) {
    UNROLL for (int stage = 0; stage < STAGES; ++stage) {
      int step = first + stage * WARPS;
      if (step < steps) sums.add(ring[stage]);
      if (step + STAGES * WARPS < steps) load(ring[stage], step + STAGES * WARPS);
    }
  }
  sums.restore_nans();

  UNROLL for (int sum = 0; sum < SUMS; ++sum)
    shares[warp][sum / 4 % ACROSS * 8 + member * 2 + sum % 2][Sums::row_of(sum) * 8 + row] = sums.values[sum];
  __syncthreads();
  Epilogue epilogue{args, work.result_batch};
  _Pragma("unroll 1") for (int place = threadIdx.x; place < ROWS * COLUMNS; place += THREADS) {
    float total = 0;
    UNROLL for (int share = 0; share < WARPS; ++share) total += shares[share][place / ROWS][place % ROWS];
    epilogue.store(total, u32(work.row) + place % ROWS, u32(work.column) + place / ROWS);
  }
  epilogue.end();
}
