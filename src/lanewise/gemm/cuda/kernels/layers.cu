// Makes FNUZ and MX operands into OCP fp8, exactly. One layer nearly always holds a tile.
#include "layers.cuh"

// Four threads share a row of a tile.
static_assert(THREADS == 4 * TILE_ROWS && RUN == 32);
constexpr u32 ONES = 0x01010101, SIGNS = 0x80808080;
using Bytes = Run<E4M3, RUN>;

INLINE u32 byte_masks(u32 top_bits) { return (top_bits >> 7) * 0xFF; }
INLINE bool anywhere_in_row(bool found) { return __ballot_sync(~0u, found) >> (threadIdx.x & 28) & 15; }

template <class Side> struct Tile {
  using Source = typename Side::Source;
  const Arguments& args;
  const int rows, matrices, matrix, down, step;
  const u32 row = down * TILE_ROWS + threadIdx.x / 4, k = step * STAGE_DEPTH + threadIdx.x % 4 * RUN;
  const bool inside = row < rows && k < args.k;

  INLINE auto codes() const {
    return inside ? Source::template run<RUN, WHOLE_RUNS>(args, matrix, row, k) : Run<typename Source::Format, RUN>{};
  }

  INLINE float own_factor() const { return Source::factor(args, matrix, min(row, u32(rows - 1)), step * STAGE_DEPTH); }

  INLINE void put_factor(int layer, float factor) const {
    if (threadIdx.x % 4 == 0)
      Side::Factors::store(args, i64(layer) * matrices + matrix, step, factor_index(row), factor);
  }

  INLINE void put(int layer, const Bytes& bytes, float factor) const {
    // Neighbours trade halves, so that each store fills whole sectors.
    bool odd = threadIdx.x % 2;
    Run<E4M3, RUN / 2> early, late;
    UNROLL for (int word = 0; word < 4; ++word) {
      u32 traded = __shfl_xor_sync(~0u, odd ? bytes.words[word] : bytes.words[4 + word], 1);
      early.words[word] = odd ? traded : bytes.words[word];
      late.words[word] = odd ? bytes.words[4 + word] : traded;
    }
    if (row < rows) {
      u8* address = Side::Layers::address(args, i64(layer) * matrices + matrix, row, k - odd * RUN / 2);
      early.store(address);
      late.store(address + RUN);
    }
    put_factor(layer, factor);
  }

  INLINE void note(u32 note) const {
    if (threadIdx.x == 0) *Side::Notes::address(args, matrix, down, step) = note;
  }

  INLINE void leave_in_place() const {
    if (Source::has_factors) put_factor(0, own_factor());
    note(Source::has_factors ? 1 | HAS_FACTORS | (Source::block_rows % TILE_ROWS ? VARYING_FACTORS : 0) : 1);
  }

  // Read as OCP, an FNUZ code is twice its value, except for the NaN and for the largest, which OCP reserves.
  // A row that has one of those is halved. What that drops from its smallest values is a second layer.
  template <class Ocp> INLINE void halve_where_needed() const {
    constexpr u32 binade = 1 << Ocp::mantissa;
    auto source = codes();
    auto nans = [](u32 word) { return word & ~((word & ~SIGNS) + ~SIGNS) & SIGNS; };
    u32 exceptions = 0;
    UNROLL for (u32 word : source.words) exceptions |= nans(word) | (word & ~SIGNS) + u32(0x7F - Ocp::max_code) * ONES;
    if (!__syncthreads_or(exceptions & SIGNS)) return leave_in_place();

    bool halved = anywhere_in_row(exceptions & SIGNS);
    Bytes first, second{};
    u32 dropped = 0;
    UNROLL for (int place = 0; place < RUN / 4; ++place) first.words[place] = source.words[place];
    if (halved) {
      UNROLL for (int place = 0; place < RUN / 4; ++place) {
        u32 word = source.words[place], magnitudes = word & ~SIGNS;
        u32 large = byte_masks(magnitudes + (0x80 - 2 * binade) * ONES & SIGNS), small = magnitudes & ~large;
        u32 halves = (magnitudes & large) - (binade * ONES & large) | (small & ~ONES) >> 1;
        first.words[place] = halves | word & SIGNS | byte_masks(nans(word));
        second.words[place] = small & ONES | word & SIGNS;
        dropped |= small & ONES;
      }
    }
    float factor = own_factor();
    put(0, first, halved ? 2 * factor : factor);
    bool twice = __syncthreads_or(dropped);
    if (twice) put(1, second, factor);
    note(1 + twice | MOVED | HAS_FACTORS | VARYING_FACTORS);
  }

  static INLINE u32 four_codes(float a, float b, float c, float d) {
    u32 word;
    asm("{ .reg .b16 low, high; cvt.rn.satfinite.e4m3x2.f32 low, %2, %1; cvt.rn.satfinite.e4m3x2.f32 high, %4, %3;"
        "mov.b32 %0, {low, high}; }"
        : "=r"(word)
        : "f"(a), "f"(b), "f"(c), "f"(d));
    return word;
  }

  template <class Format> static INLINE Bytes times(const Run<Format, RUN>& source, float factor) {
    auto four = [&](auto code, int first) {
      auto value = [&](int place) { return Format::decode(code(first + place)) * factor; };
      return four_codes(value(0), value(1), value(2), value(3));
    };
    Bytes bytes;
    UNROLL for (int word = 0; word < RUN / 4; ++word) {
      if constexpr (Format::bits == 4) {  // Its eight magnitudes are a table that one instruction looks up.
        auto itself = [](int code) { return code; };
        u32 codes = source.words[word / 2] >> word % 2 * 16;
        bytes.words[word] =
            __byte_perm(four(itself, 0), four(itself, 4), codes & 0x7777) | __byte_perm(0x8000, 0, codes >> 3 & 0x1111);
      } else {
        bytes.words[word] = four([&](int place) { return source[place]; }, 4 * word);
      }
    }
    return bytes;
  }

  // An MX block's scale moves into its elements, less a larger one that is the factor. That is the tile's
  // largest if every bit survives it. If not, it is the row's, and blocks far below wait for a later layer.
  template <int HEADROOM, int SPAN> INLINE void merge_scales() const {
    constexpr int NAN_CODE = 255, WARPS = THREADS / 32;
    constexpr float lift = power_of_two(HEADROOM), drop = power_of_two(-HEADROOM);
    auto source = codes();
    int exponent = inside ? Source::scale_code(args, matrix, row, k) : 0;
    u32 any = 0;
    UNROLL for (u32 word : source.words) any |= word;
    bool is_nan = exponent == NAN_CODE, waiting = any && !is_nan;
    auto put_below = [&](int layer, int top) {
      bool fits = waiting && top - exponent <= SPAN;
      float factor = is_nan ? __uint_as_float(F32_NAN) : fits ? Source::decode_scale(127 + exponent - top) * lift : 0;
      put(layer, times(source, factor), top < 0 ? 1 : Source::decode_scale(top) * drop);
      return fits;
    };

    __shared__ int tops[WARPS];
    tops[threadIdx.x / 32] = __reduce_max_sync(~0u, waiting ? exponent : -1);
    __syncthreads();
    int top = __reduce_max_sync(~0u, tops[threadIdx.x % WARPS]), layers = 0;
    bool equal = !__syncthreads_or(waiting && top - exponent > SPAN);
    do {
      if (!equal) {
        top = waiting ? exponent : -1;
        top = max(top, __shfl_xor_sync(~0u, top, 1));
        top = max(top, __shfl_xor_sync(~0u, top, 2));
      }
      waiting &= !put_below(layers++, top);
    } while (!equal && __syncthreads_or(waiting));
    note(layers | MOVED | HAS_FACTORS | (equal ? 0 : VARYING_FACTORS));
  }
};

template <class Side> INLINE u32 tile_count(const Arguments& args, int rows) {
  return Side::method == UNTOUCHED
             ? 0
             : u32(Side::shared ? 1 : args.batch) * divide_up(rows, TILE_ROWS) * divide_up(args.k, STAGE_DEPTH);
}

template <class Side> INLINE void prepare(const Arguments& args, int rows, u32 number) {
  if constexpr (Side::method != UNTOUCHED) {
    u32 steps = divide_up(args.k, STAGE_DEPTH), tiles = divide_up(rows, TILE_ROWS);
    Tile<Side> tile{args,
                    rows,
                    Side::shared ? 1 : args.batch,
                    int(number / steps / tiles),
                    int(number / steps % tiles),
                    int(number % steps)};
    if constexpr (Side::method == HALVE) tile.template halve_where_needed<typename Side::Layers::Format>();
    else if constexpr (Side::method == MERGE) tile.template merge_scales<Side::headroom, Side::span>();
    else tile.leave_in_place();
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, 3) layers(const __grid_constant__ Arguments args) {
  await_turn();
  // Backwards, so that L2 is left holding what the product reads first.
  u32 number = gridDim.x - 1 - blockIdx.x, of_b = tile_count<SideB>(args, args.n);
  if (number < of_b) prepare<SideB>(args, args.n, number);
  else prepare<SideA>(args, args.m, number - of_b);
}
