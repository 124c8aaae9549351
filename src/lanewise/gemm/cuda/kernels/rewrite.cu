// A in any layout to D, whose rows are aligned and hold a format that the product's kernel reads.
#include "choices.cuh"

template <class Source, class Carrier, class Codes>
INLINE Run<Carrier, RUN> converted(const Arguments& args, const Codes& codes, int batch, int row, int k) {
  if constexpr (same<typename Source::Format, Carrier> && !Source::folded && !Source::narrowed) {
    return codes;
  } else {
    float values[RUN];
    UNROLL for (int place = 0; place < RUN; ++place) {
      int scale_k = Source::block_depth % RUN ? min(u32(k) + place, u32(args.k - 1)) : k;
      values[place] = Source::Format::decode(codes[place]) * Source::inner(args, batch, row, scale_k);
      if constexpr (Source::narrowed) values[place] = Source::Narrowed::decode(Source::Narrowed::encode(values[place]));
    }
    Run<Carrier, RUN> result{};
    UNROLL for (int place = 0; place < RUN; ++place) {
      if constexpr (Carrier::bits != 16) result.put(place, Carrier::encode(values[place]));
      else if (place % 2) result.words[place / 2] = Carrier::encode_pair(values[place - 1], values[place]);
    }
    return result;
  }
}

// A block takes 32 runs of 32 rows. Neighbouring threads read along whichever axis is contiguous.
extern "C" __global__ void __launch_bounds__(THREADS) rewrite(const __grid_constant__ Arguments args) {
  await_turn();
  constexpr int TURNS = 32 * 32 / THREADS;
  u32 across = divide_up(args.k, 32 * RUN), down = divide_up(args.m, 32);
  int batch = blockIdx.x / across / down, lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  u32 rows[TURNS], depths[TURNS];
  Run<D::Format, RUN> runs[TURNS];
  Run<A::Format, RUN> codes[TURNS];
  UNROLL for (int turn = 0; turn < TURNS; ++turn) {
    int other = warp * TURNS + turn;
    // Threads past an edge repeat their neighbours' work, which keeps the loads free of branches.
    rows[turn] = min(blockIdx.x / across % down * 32 + (A::Elements::along_rows ? other : lane), u32(args.m - 1));
    depths[turn] =
        min(blockIdx.x % across * 32 + (A::Elements::along_rows ? lane : other), u32(args.k - 1) / RUN) * RUN;
    codes[turn] = A::run<RUN, WHOLE_RUNS>(args, batch, rows[turn], depths[turn]);
  }
  UNROLL for (int turn = 0; turn < TURNS; ++turn)
    runs[turn] = converted<A, D::Format>(args, codes[turn], batch, rows[turn], depths[turn]);
  UNROLL for (int turn = 0; turn < TURNS; ++turn) runs[turn].store(D::address(args, batch, rows[turn], depths[turn]));
}
