// The product where B has few rows, so that reading A is all that counts.
// Both reach shared memory as they are stored, and are decoded in registers. A block's warps share out K.
#include "ampere.cuh"
#include "epilogue.cuh"

// Each thread of four takes a run of RUN codes from a row. Any order of K will do, if A and B agree on it.
// A warp takes one of a stage's SLICES of K, for DOWN × ACROSS fragments of 16 × 8.
constexpr int SLICE_DEPTH = 4 * RUN, STAGE_DEPTH = SLICES * SLICE_DEPTH, SUMS = 4 * DOWN * ACROSS;
constexpr int ROWS = 16 * DOWN, COLUMNS = 8 * ACROSS;

// One operand's part of a stage.
template <class Source, int HEIGHT> struct Panel {
  static constexpr int bits = Source::Format::bits, run_bytes = RUN * bits / 8, pieces = STAGE_DEPTH * bits / 128;
  uint4 data[HEIGHT][pieces];

  // The eight threads that read together, from two rows, meet in no bank.
  static INLINE int swizzled(int row, int piece) {
    return piece ^ (run_bytes == 16   ? row % 2 * 4
                    : run_bytes == 32 ? row % 2
                    : run_bytes == 64 ? row % 2 * 2 + piece / 8 % 2
                                      : 0);
  }

  INLINE void fetch(const Arguments& args, const Work& work, u32 first_row, int rows, int depth) {
    int bytes = min(work.depth - depth, STAGE_DEPTH) * bits / 8;
    UNROLL for (int turn = 0; turn < (HEIGHT * pieces + THREADS - 1) / THREADS; ++turn) {
      constexpr bool even = THREADS % pieces == 0;
      u32 number = threadIdx.x + turn * THREADS;
      u32 row = even ? threadIdx.x / pieces + turn * THREADS / pieces : number / pieces,
          piece = (even ? threadIdx.x : number) % pieces;
      int count = WHOLE_STAGES ? 16 : min(max(bytes - 16 * int(piece), 0), 16);
      auto* start = reinterpret_cast<const u8*>(
          Source::Elements::address(args, work.batch, min(first_row + row, u32(rows - 1)), work.first_k));
      if (HEIGHT * pieces % THREADS == 0 || row < HEIGHT)
        copy_async(&data[row][swizzled(row, piece)], start + (count ? u32(depth) / 8 * bits + 16 * piece : 0), count);
    }
  }

  INLINE Run<typename Source::Format, RUN> run(u32 row, u32 number) const {
    Run<typename Source::Format, RUN> codes;
    if constexpr (run_bytes % 16) {
      codes.load(reinterpret_cast<const u8*>(data[row]) + number * run_bytes);
    } else {
      UNROLL for (int piece = 0; piece < run_bytes / 16; ++piece) {
        uint4 words = data[row][swizzled(row, number * (run_bytes / 16) + piece)];
        memcpy(codes.words + 4 * piece, &words, 16);
      }
    }
    return codes;
  }
};

struct Stage {
  Panel<A, ROWS> a;
  Panel<B, COLUMNS> b;
};

template <class Half> INLINE u32 multiply_pairs(u32 x, u32 y) {
  u32 product;
  if constexpr (Half::exponent == 8)
    asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(product) : "r"(x), "r"(y), "r"(0x80008000));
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

  INLINE void load_scales(const Arguments& args, int batch, u32 row, int rows, u32 k) {
    if constexpr (Source::folded || Source::has_factors)
      UNROLL for (int group = 0; group < SCALES; ++group)
        scales[group] = Source::scale_code(args, batch, min(row, u32(rows - 1)), min(k + 8 * group, u32(args.k - 1)));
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
      values = __byte_perm(codes.words[4 * group + place / 2], codes.words[4 * group + 2 + place / 2],
                           place % 2 ? 0x7632 : 0x5410);
    } else if constexpr (by_fields) {
      constexpr int gap = Half::exponent - Format::exponent, low = 16 - Format::bits;
      constexpr u32 signs = 0x80008000, magnitudes = (0x7FFF >> low << low >> gap) * 0x10001u;
      if constexpr (Format::bits == 8) {
        u32 extended;  // Each code, below eight copies of its sign.
        asm("prmt.b32 %0, %1, %2, %3;"
            : "=r"(extended)
            : "r"(codes.words[2 * group]), "r"(codes.words[2 * group + 1]), "r"(0xC480 + 0x1111 * place));
        values = extended << (low - gap) & (signs | magnitudes);
      } else if constexpr (gap >= Format::bits) {
        int shift = place % 2 * 4;  // A product makes two copies of each code, one for its sign and one for the rest.
        u32 both = codes.words[group] >> place / 2 * 8 & 0x000F000F << shift;
        values = both * ((1 << low | 1 << (low - gap)) >> shift) & (signs | magnitudes);
      } else {
        u32 top = codes.words[group] << (low - 4 * place);
        values = top & signs | top >> gap & magnitudes;
      }
      values = multiply_pairs<Half>(values, ((2 * Half::bias - Format::bias) << Half::mantissa) * 0x10001u);
    } else {
      values =
          Half::encode_pair(Format::decode(codes[8 * group + place]), Format::decode(codes[8 * group + place + 4]));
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
  template <class T> static INLINE T of_column(T own, int which) {
    return __shfl_sync(~0u, own, (threadIdx.x % 4 * 2 + which) * 4);
  }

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
      UNROLL for (int j = 0; j < 2 * ACROSS; ++j)
        columns[j] = B::has_factors ? of_column(pieces.b[j / 2].factor(), j % 2) : 1;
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

extern "C" __global__ void __launch_bounds__(THREADS, 1) skinny(const __grid_constant__ Arguments args) {
  extern __shared__ Stage stages[];
  Work work = Work::numbered<ROWS, COLUMNS>(args, blockIdx.x);
  u32 slice = __shfl_sync(~0u, threadIdx.x / 32, 0), row = threadIdx.x % 32 / 4, member = threadIdx.x % 4;
  u32 run = 4 * slice + member;
  u32 steps = divide_up(work.depth, STAGE_DEPTH);

  auto fetch = [&](u32 step) {
    if (step < steps) {
      stages[step % STAGES].a.fetch(args, work, work.row, args.m, step * STAGE_DEPTH);
      stages[step % STAGES].b.fetch(args, work, work.column, args.n, step * STAGE_DEPTH);
    }
    commit_copies();
  };
  Pieces next;
  auto load_scales = [&](u32 step) {
    u32 k = work.first_k + step * STAGE_DEPTH + run * RUN;
    UNROLL for (int i = 0; i < 2 * DOWN; ++i)
      next.a[i].load_scales(args, work.batch, work.row + row + 8 * i, args.m, k);
    UNROLL for (int j = 0; j < ACROSS; ++j)
      next.b[j].load_scales(args, work.batch, work.column + row + 8 * j, args.n, k);
  };

  await_turn();
  load_scales(0);
  ROLLED for (int step = 0; step < STAGES - 1; ++step) fetch(step);
  Sums sums;
  ROLLED for (u32 step = 0; step < steps; ++step) {
    wait_for_copies<STAGES - 2>();
    __syncthreads();
    Pieces pieces = next;
    load_scales(step + 1);
    fetch(step + STAGES - 1);
    if (!WHOLE_STAGES && step * STAGE_DEPTH + slice * SLICE_DEPTH >= work.depth) continue;
    const Stage& stage = stages[step % STAGES];
    UNROLL for (int i = 0; i < 2 * DOWN; ++i) pieces.a[i].codes = stage.a.run(row + 8 * i, run);
    UNROLL for (int j = 0; j < ACROSS; ++j) pieces.b[j].codes = stage.b.run(row + 8 * j, run);
    sums.add(pieces);
  }
  sums.restore_nans();

  using Share = float[COLUMNS][ROWS + 4];
  static_assert(SLICES * sizeof(Share) <= SHARED_BYTES && STAGES * sizeof(Stage) <= SHARED_BYTES);
  Share* shares = reinterpret_cast<Share*>(stages);
  __syncthreads();
  UNROLL for (int sum = 0; sum < SUMS; ++sum)
    shares[slice][sum / 4 % ACROSS * 8 + member * 2 + sum % 2][Sums::row_of(sum) * 8 + row] = sums.values[sum];
  __syncthreads();
  Epilogue epilogue{args, work.result_batch};
  ROLLED for (int place = threadIdx.x; place < ROWS * COLUMNS; place += THREADS) {
    float total = 0;
    UNROLL for (int share = 0; share < SLICES; ++share) total += shares[share][place / ROWS][place % ROWS];
    epilogue.store(total, u32(work.row) + place % ROWS, u32(work.column) + place / ROWS);
  }
  epilogue.end();
}
