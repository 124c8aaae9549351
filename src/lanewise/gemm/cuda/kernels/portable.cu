// The tiled product for any card from Ampere on. A and B are aligned, and of one format.
#include "ampere.cuh"
#include "epilogue.cuh"

using Carrier = A::Format;
constexpr int PIECE_BYTES = 16, PIECES = STAGE_BYTES / PIECE_BYTES, STAGE_DEPTH = STAGE_BYTES * 8 / Carrier::bits;
// Warps are 2 down and TILE / 32 across. Each has DOWN × ACROSS fragments of 16 × 8.
constexpr int DOWN = TILE / 32, ACROSS = 4, SUMS = DOWN * ACROSS * 4;

struct Stage {
  uint4 a[TILE * PIECES], b[TILE * PIECES];
};

// Eight rows' pieces fall in different banks.
INLINE int piece_index(int row, int piece) { return row * PIECES + (piece ^ row / 2 % PIECES); }

template <class Source>
INLINE void copy_tile(uint4* tile, const Arguments& args, int batch, u32 first_row, int rows, int k) {
  constexpr int element_bytes = Carrier::bits / 8, per_piece = PIECE_BYTES / element_bytes;
  UNROLL for (int turn = 0; turn < TILE * PIECES / THREADS; ++turn) {
    int row = turn * THREADS / PIECES + threadIdx.x / PIECES, piece = threadIdx.x % PIECES;
    int count = min(max(args.k - k - piece * per_piece, 0), per_piece);
    auto* source =
        Source::Elements::address(args, batch, min(first_row + row, u32(rows - 1)), count ? k + piece * per_piece : 0);
    copy_async(tile + piece_index(row, piece), source, count * element_bytes);
  }
}

INLINE void load_fragments(u32* words, const uint4* piece) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "r"(shared_address(piece))
               : "memory");
}

// Where a thread's sum lies in its warp's share of the tile.
INLINE int row_of(int sum) { return sum / (4 * ACROSS) * 16 + sum / 2 % 2 * 8 + threadIdx.x % 32 / 4; }
INLINE int column_of(int sum) { return sum / 4 % ACROSS * 8 + sum % 2 + threadIdx.x % 4 * 2; }

template <class T> INLINE void multiply(T* sums, const Stage& stage, int row, int column) {
  if constexpr (TENSOR_CORES) {
    int lane = threadIdx.x % 32;
    UNROLL for (int piece = 0; piece < PIECES; piece += 2) {
      u32 a[4], b[2 * ACROSS];
      UNROLL for (int j = 0; j < ACROSS; j += 2)
        load_fragments(b + 2 * j,
                       stage.b + piece_index(column + 8 * j + lane / 16 * 8 + lane % 8, piece + lane / 8 % 2));
      UNROLL for (int i = 0; i < DOWN; ++i) {
        load_fragments(a, stage.a + piece_index(row + 16 * i + lane % 16, piece + lane / 16));
        UNROLL for (int j = 0; j < ACROSS; ++j) mma<Carrier>(sums + 4 * (i * ACROSS + j), a, b + 2 * j);
      }
    }
  } else {
    struct alignas(PIECE_BYTES) Values {
      T at[PIECE_BYTES / sizeof(T)];
    };
    ROLLED for (int piece = 0; piece < PIECES; ++piece) {
      UNROLL for (int sum = 0; sum < SUMS; ++sum) {
        Values a = reinterpret_cast<const Values*>(stage.a)[piece_index(row + row_of(sum), piece)];
        Values b = reinterpret_cast<const Values*>(stage.b)[piece_index(column + column_of(sum), piece)];
        UNROLL for (int k = 0; k < PIECE_BYTES / sizeof(T); ++k) sums[sum] += a.at[k] * b.at[k];
      }
    }
  }
}

extern "C" __global__ void __launch_bounds__(THREADS) portable(const __grid_constant__ Arguments args) {
  await_turn();
  extern __shared__ Stage stages[];
  Work work = Work::numbered<TILE, TILE>(args, blockIdx.x);
  int steps = divide_up(work.depth, STAGE_DEPTH);
  int row = threadIdx.x / 32 % 2 * (TILE / 2), column = threadIdx.x / 64 * 32;
  u32 top = u32(work.row) + row, left = u32(work.column) + column;

  auto fetch = [&](int step) {
    if (step < steps) {
      Stage& stage = stages[step % STAGES];
      copy_tile<A>(stage.a, args, work.batch, work.row, args.m, work.first_k + step * STAGE_DEPTH);
      copy_tile<B>(stage.b, args, work.batch, work.column, args.n, work.first_k + step * STAGE_DEPTH);
    }
    commit_copies();
  };

  Sum sums[SUMS] = {};
  ROLLED for (int step = 0; step < STAGES - 1; ++step) fetch(step);
  for (int step = 0; step < steps; ++step) {
    wait_for_copies<STAGES - 2>();
    __syncthreads();
    fetch(step + STAGES - 1);
    if constexpr (A::has_factors || B::has_factors) {
      Sum partial[SUMS] = {};
      multiply(partial, stages[step % STAGES], row, column);
      int k = work.first_k + step * STAGE_DEPTH;
      UNROLL for (int sum = 0; sum < SUMS; ++sum)
        sums[sum] += partial[sum] * (A::factor(args, work.batch, min(top + row_of(sum), u32(args.m - 1)), k) *
                                     B::factor(args, work.batch, min(left + column_of(sum), u32(args.n - 1)), k));
    } else {
      multiply(sums, stages[step % STAGES], row, column);
    }
  }

  Epilogue epilogue{args, work.result_batch};
  ROLLED for (int first = 0; first < SUMS; first += 8) {
    UNROLL for (int sum = 0; sum < 8; ++sum)
      epilogue.store(sums[sum], top + row_of(first + sum), left + column_of(first + sum));
    shift_down<8>(sums);
  }
  epilogue.end();
}
