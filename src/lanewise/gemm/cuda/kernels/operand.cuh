// A or B: where its elements and scales lie, and at which point the scales are applied.
#pragma once
#include "arguments.cuh"

// As in carriers.py.
enum Scaling { OUTER, FOLDED, FACTORS };

// Codes that follow one another along K, packed as they would be in memory.
template <class Format, int COUNT> struct Run {
  static constexpr int bits = Format::bits, bytes = COUNT * bits / 8;
  static_assert(bytes % 4 == 0);
  u32 words[bytes / 4];

  INLINE typename Format::Code operator[](int place) const {
    int word = place * bits / 32, shift = place * bits % 32;
    if constexpr (bits == 64) {
      return words[word] | u64(words[word + 1]) << 32;
    } else {
      u32 low = shift + bits > 32 ? __funnelshift_r(words[word], words[word + 1], shift) : words[word] >> shift;
      return low & ~0u >> (32 - bits);
    }
  }

  // Into bits that are zero.
  INLINE void put(int place, typename Format::Code code) {
    int word = place * bits / 32, shift = place * bits % 32;
    words[word] |= u32(code) << shift;
    if (shift + bits > 32) words[word + 1] |= u64(code) >> (32 - shift);
  }

  INLINE void load(const void* address) {
    using Piece = Either<bytes % 16 == 0, uint4, Either<bytes % 8 == 0, uint2, u32>>;
    UNROLL for (int piece = 0; piece < bytes / sizeof(Piece); ++piece) {
      Piece data = static_cast<const Piece*>(address)[piece];
      memcpy(words + piece * sizeof(Piece) / 4, &data, sizeof(Piece));
    }
  }

  INLINE void store(void* address) const {
    UNROLL for (int word = 0; word < bytes / 4; word += 4)
      static_cast<uint4*>(address)[word / 4] = {words[word], words[word + 1], words[word + 2], words[word + 3]};
  }
};

// ALIGNED: each row runs along K from a multiple of 16 bytes. A block's extent is 0 on an axis that it spans.
template <class ELEMENTS, bool ALIGNED, int TILE_DEPTH, class SCALES, int BLOCK_ROWS, int BLOCK_DEPTH, bool SWIZZLED,
          Scaling SCALING, bool UNSIGNED_SCALES, class MatrixScale, class NARROWED>
struct Operand {
  using Elements = ELEMENTS;
  using Format = typename Elements::Format;
  using Narrowed = NARROWED;
  static constexpr bool narrowed = !same<Narrowed, void>;
  static constexpr bool folded = SCALING == FOLDED && SCALES::present, has_factors = SCALING == FACTORS;
  static constexpr int block_rows = BLOCK_ROWS, block_depth = BLOCK_DEPTH;

  static INLINE typename Format::Code code(const Arguments& args, int batch, int row, int k) {
    if constexpr (TILE_DEPTH) {
      i64 within = (i64(k / TILE_DEPTH) * 16 + row % 16) * TILE_DEPTH + k % TILE_DEPTH;
      return Elements::code(args, batch, Elements::offset(args, batch, row / 16 * 16, 0) + within * Elements::unit);
    } else {
      return Elements::code(args, batch, Elements::offset(args, batch, row, k));
    }
  }

  // `k` is a multiple of COUNT. Zeros follow the row's end, unless the caller knows that the run is WHOLE.
  template <int COUNT, bool WHOLE = false>
  static INLINE Run<Format, COUNT> run(const Arguments& args, int batch, int row, int k) {
    Run<Format, COUNT> found{};
    if (ALIGNED && (WHOLE || COUNT <= args.k - k)) {
      found.load(Elements::address(args, batch, row, k));
    } else {
      UNROLL for (int place = 0; place < COUNT; ++place)
        if (WHOLE || place < args.k - k) found.put(place, code(args, batch, row, k + place));
    }
    return found;
  }

  static INLINE auto scale_code(const Arguments& args, int batch, u32 row, u32 k) {
    u32 down = BLOCK_ROWS ? row / max(BLOCK_ROWS, 1) : 0, along = BLOCK_DEPTH ? k / max(BLOCK_DEPTH, 1) : 0;
    if constexpr (SWIZZLED) {
      i64 within = i64(along / 8) * 256 + along % 4 * 64 + row % 16 * 4 + along % 8 / 4 * 2 + row % 32 / 16;
      return SCALES::code(args, batch, SCALES::offset(args, batch, row / 32 * 32, 0) + within);
    } else {
      return SCALES::code(args, batch, SCALES::offset(args, batch, down, along));
    }
  }

  template <class Real = float, class Code> static INLINE Real decode_scale(Code code) {
    return SCALES::Format::template decode<Real>(UNSIGNED_SCALES ? code & 0x7F : code);
  }

  template <class Real = float> static INLINE Real scale(const Arguments& args, int batch, int row, int k) {
    if constexpr (SCALES::present) return decode_scale<Real>(scale_code(args, batch, row, k));
    return 1;
  }

  // What multiplies an element before the product. Narrowing comes after every scale.
  static INLINE float inner(const Arguments& args, int batch, int row, int k) {
    float factor = folded ? scale(args, batch, row, k) : 1;
    return narrowed ? factor * MatrixScale::template load<float>(args, batch, 0, 0) : factor;
  }

  // What multiplies the sum over a step of K.
  static INLINE float factor(const Arguments& args, int batch, int row, int k) {
    return has_factors ? scale(args, batch, row, k) : 1;
  }

  // What multiplies the whole sum.
  template <class Real> static INLINE Real outer(const Arguments& args, int batch, int row) {
    Real factor = SCALING == OUTER ? scale<Real>(args, batch, row, 0) : 1;
    return narrowed ? factor : factor * MatrixScale::template load<Real>(args, batch, 0, 0);
  }
};

enum Activation { NONE, RELU, GELU, SIGMOID, SWISH, CLAMP };

// How an operand becomes layers, as in layers.py. It is SHARED if all batches have the same.
enum Method { UNTOUCHED, FACTORS_ONLY, HALVE, MERGE };

template <class SOURCE, Method METHOD, bool SHARED, class NOTES, class ROW_FACTORS, class LAYERS, int HEADROOM,
          int SPAN>
struct Layered {
  using Source = SOURCE;
  using Notes = NOTES;
  using Factors = ROW_FACTORS;
  using Layers = LAYERS;
  static constexpr Method method = METHOD;
  static constexpr bool shared = SHARED;
  static constexpr int headroom = HEADROOM, span = SPAN;
};
