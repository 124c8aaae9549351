// The tiled product on Hopper. One warpgroup fetches stages; two warpgroups multiply them, 64 rows each.
// A block's tile is 128 × (128 × HALVES). The blocks of a cluster lie one below another, and share B.
#include "epilogue.cuh"
#include "hopper.cuh"
#include "layers.cuh"

constexpr int ROW_BYTES = 128, TILE_BYTES = TILE_ROWS * ROW_BYTES, MULTIPLIERS = 8, SUMS = 64 * HALVES;
constexpr bool LAYERED = SideA::method != UNTOUCHED || SideB::method != UNTOUCHED;
static_assert(CLUSTER == 1 || CLUSTER == HALVES);

// In a stage's contents, which has a note for each tile, these take the place of the count of layers.
constexpr u32 PRESENT = 1, LAST = 2, FILLED = 4;
constexpr u32 in_each_tile(u32 bits) { return bits * (HALVES == 2 ? 0x010101 : 0x0101); }

struct OperandMaps {
  TensorMap in_place, layers;
};

struct Maps {
  OperandMaps a, b;
  TensorMap d;
};

struct Shared {
  u8 tiles[STAGES][1 + HALVES][TILE_BYTES];
  u8 results[MULTIPLIERS][RESULT_BUFFERS][16 * ROW_BYTES];
  float factors[LAYERED ? STAGES : 1][1 + HALVES][TILE_ROWS];
  Barrier full[STAGES], empty[STAGES];
  u8 contents[STAGES][4];
};
static_assert(sizeof(Shared) <= SHARED_BYTES);

struct Ring {
  u32 stage = 0, parity = 0;
  INLINE void advance() {
    if (++stage == STAGES) stage = 0, parity ^= 1;
  }
};

INLINE u32 rank() { return blockIdx.x % CLUSTER; }

template <class Body> INLINE void for_each_tile(const Arguments& args, Body body) {
  constexpr int rows = TILE_ROWS * CLUSTER, columns = TILE_ROWS * HALVES;
  for (u32 number = blockIdx.x / CLUSTER; number < Work::count<rows, columns>(args); number += gridDim.x / CLUSTER)
    body(Work::numbered<rows, columns>(args, number));
}

template <class Side> INLINE u32 read_note(const Arguments& args, int batch, u32 row, int rows, int step) {
  if (row >= rows) return 0;
  if constexpr (Side::method != UNTOUCHED)
    return *Side::Notes::address(args, Side::shared ? 0 : batch, row / TILE_ROWS, step);
  return 1;
}

// One warp fetches one tile of each stage: A's if IS_A, or else that of B's half number `slot` - 1.
// Each layer of A meets each layer of B in a stage of its own, at the same time in all the cluster.
template <bool IS_A> INLINE void fetch(Shared& shared, const Arguments& args, const OperandMaps& maps, int slot) {
  using Side = Either<IS_A, SideA, SideB>;
  const bool leads = threadIdx.x % 32 == 0, loads = IS_A || (slot - 1) % CLUSTER == rank();
  Ring ring;
  for_each_tile(args, [&](Work work) {
    u32 row = IS_A ? work.row + rank() * TILE_ROWS : work.column + (slot - 1) * TILE_ROWS;
    int first = work.first_k / STAGE_DEPTH, stop = first + divide_up(work.depth, STAGE_DEPTH);

    auto fill = [&](int step, u32 note, int layer, bool last) {
      Barrier& full = shared.full[ring.stage];
      u8* tile = shared.tiles[ring.stage][slot];
      int matrix = Side::shared ? layer : layer * args.batch + work.batch;
      shared.empty[ring.stage].wait(ring.parity ^ 1);
      if (layer >= (note & LAYER_COUNT)) note = 0;
      if (leads) {
        if (LAYERED)
          shared.contents[ring.stage][slot] = (note & ~LAYER_COUNT) | FILLED | (note ? PRESENT : 0) | (last ? LAST : 0);
        full.arrive_and_expect((note ? TILE_BYTES : 0) + (note & HAS_FACTORS ? sizeof(float) * TILE_ROWS : 0));
        if (note && loads)
          load_box<IS_A ? 1 : CLUSTER>(tile, full, note & MOVED ? maps.layers : maps.in_place, step * STAGE_DEPTH, row,
                                       note & MOVED                     ? matrix
                                       : Side::Source::Elements::shared ? 0
                                                                        : work.batch);
        if constexpr (Side::method != UNTOUCHED)
          if (note & HAS_FACTORS)
            load_bytes(shared.factors[ring.stage][slot], full, Side::Factors::address(args, matrix, step, row),
                       sizeof(float) * TILE_ROWS);
      }
      __syncwarp();
      ring.advance();
    };

    // Each lane plans one step in 32: this tile's note, then the most layers of A and of B.
    u32 plans = 0;
    ROLLED for (int step = first; step < stop; ++step) {
      if (!LAYERED) {
        fill(step, 1, 0, false);
        continue;
      }
      if ((step - first) % 32 == 0) {
        int ahead = min(step + int(threadIdx.x % 32), stop - 1);
        u32 of_a = 0, of_b = 0;
        UNROLL for (u32 block = 0; block < CLUSTER; ++block)
          of_a =
              max(of_a, read_note<SideA>(args, work.batch, work.row + block * TILE_ROWS, args.m, ahead) & LAYER_COUNT);
        UNROLL for (u32 half = 0; half < HALVES; ++half)
          of_b = max(of_b,
                     read_note<SideB>(args, work.batch, work.column + half * TILE_ROWS, args.n, ahead) & LAYER_COUNT);
        plans = read_note<Side>(args, work.batch, row, IS_A ? args.m : args.n, ahead) | of_a << 8 | of_b << 16;
      }
      u32 plan = __shfl_sync(~0u, plans, step - first);
      ROLLED for (int a_layer = (plan >> 8 & 0xFF) - 1; a_layer >= 0; --a_layer)
        ROLLED for (int b_layer = (plan >> 16) - 1; b_layer >= 0; --b_layer)
          fill(step, plan & 0xFF, IS_A ? a_layer : b_layer, step == stop - 1 && !a_layer && !b_layer);
    }
  });
}

struct Multiplier {
  Shared& shared;
  const Arguments& args;
  const int warp, lane = threadIdx.x % 32;
  Ring ring;
  u32 stores = 0;

  INLINE void release(u32 stage) { shared.empty[stage].arrive_in(lane, lane < CLUSTER); }

  template <int COUNT> INLINE void start_stage(Sum (&sums)[COUNT], int half, bool accumulate) {
    auto& tiles = shared.tiles[ring.stage];
    u64 a = descriptor(tiles[0] + warp / 4 * TILE_BYTES / 2), b = descriptor(tiles[1 + half]);
    begin_products();
    UNROLL for (int piece = 0; piece < ROW_BYTES / 32; ++piece)
      product(sums, a + 2 * piece, b + 2 * piece, piece || accumulate);
    commit_products();
  }

  // In the tensor cores' own accumulator.
  INLINE void sum_directly(Sum (&sums)[SUMS], int steps) {
    u32 previous = 0;
    settle(sums);
    for (int step = 0; step < steps; ++step) {
      shared.full[ring.stage].wait(ring.parity);
      start_stage(sums, 0, step);
      wait_for_products<1>();
      if (step) release(previous);
      previous = ring.stage;
      ring.advance();
    }
    wait_for_products<0>();
    settle(sums);
    release(previous);
  }

  INLINE u32 await_contents(Ring at, int steps_left) {
    shared.full[at.stage].wait(at.parity);
    if (LAYERED) return __shfl_sync(~0u, *reinterpret_cast<u32*>(shared.contents[at.stage]), 0);
    return in_each_tile(PRESENT) | (steps_left == 1 ? LAST : 0);
  }

  // Each cycle between one product's end and the next one's start is lost, so all else goes `meanwhile`.
  template <bool BY_COLUMN, class Task>
  INLINE void add_half(Sum (&sums)[SUMS], int half, u32 contents, Task meanwhile) {
    Sum partial[64];
    start_stage(partial, half, false);
    auto& factors = shared.factors[LAYERED ? ring.stage : 0];
    float2 rows = {1, 1};
    if (SideA::method != UNTOUCHED && contents & HAS_FACTORS)
      rows = {factors[0][factor_index(16 * warp + lane / 4)], factors[0][factor_index(16 * warp + lane / 4 + 8)]};
    if (!BY_COLUMN && SideB::method != UNTOUCHED && contents >> 8 * (1 + half) & HAS_FACTORS)
      rows = {rows.x * factors[1 + half][0], rows.y * factors[1 + half][0]};
    meanwhile();
    constexpr int EARLY = 4;
    const float4* of_columns = reinterpret_cast<const float4*>(factors[1 + half]) + lane % 4;
    float4 columns[8];
    if (BY_COLUMN)
      UNROLL for (int group = 0; group < EARLY; ++group) columns[group] = load_now(of_columns + 4 * group);
    wait_for_products<0>();
    settle(partial);
    UNROLL for (int sum = 0; sum < 64; ++sum) {
      float factor = sum / 2 % 2 ? rows.y : rows.x;
      if (BY_COLUMN) {
        float4 four = columns[sum / 8];
        factor *= sum / 4 % 2 ? (sum % 2 ? four.w : four.z) : (sum % 2 ? four.y : four.x);
        if (sum % 8 == 7 && sum / 8 + EARLY < 8)
          columns[sum / 8 + EARLY] = load_now(of_columns + 4 * (sum / 8 + EARLY));
      }
      sums[64 * half + sum] += partial[sum] * factor;
    }
  }

  // Each stage's sums are added apart, with their factors. Meanwhile the other warpgroup has the tensor cores.
  INLINE void sum_by_stages(Sum (&sums)[SUMS], int steps) {
    UNROLL for (Sum& sum : sums) sum = 0;
    u32 contents = await_contents(ring, steps), next = 0;
    auto look_ahead = [&] {
      // After the last stage it looks at that one again, since a branch here would cost the uniform registers.
      Ring ahead = ring;
      ahead.advance();
      bool last = contents & LAST;
      next = await_contents({last ? ring.stage : ahead.stage, last ? ring.parity : ahead.parity}, --steps) &
             (last ? 0 : ~0u);
    };
    auto move_on = [&] {
      release(ring.stage);
      ring.advance();
      contents = next;
    };
    // The two usual kinds of stage have loops of their own, with no branch inside.
    auto repeat = [&]<bool BY_COLUMN>() {
      constexpr u32 varying = in_each_tile(VARYING_FACTORS) & ~0xFF,
                    wanted = in_each_tile(PRESENT) | (BY_COLUMN ? varying : 0);
      while ((contents & (in_each_tile(PRESENT) | varying)) == wanted) {
        UNROLL for (int half = 0; half < HALVES; ++half)
          add_half<BY_COLUMN>(sums, half, contents, [&] {
            if (half == HALVES - 1) look_ahead();
          });
        move_on();
      }
    };
    while (true) {
      repeat.operator()<false>();
      if (SideB::method != UNTOUCHED) repeat.operator()<true>();
      if (!LAYERED || !contents) break;
      UNROLL for (int half = 0; half < HALVES; ++half) {
        u32 b_note = contents >> 8 * (1 + half);
        if (!(contents & b_note & PRESENT)) continue;
        if (SideB::method != UNTOUCHED && b_note & VARYING_FACTORS) add_half<true>(sums, half, contents, [] {});
        else add_half<false>(sums, half, contents, [] {});
      }
      look_ahead();
      move_on();
    }
  }

  // Each warp sends its 16 rows to D in pieces of 128 bytes a row, while it goes on to the next tile.
  template <class Format>
  INLINE void store_in_boxes(Sum (&sums)[SUMS], Epilogue& epilogue, u32 top, u32 left, const TensorMap& map) {
    constexpr int bytes = Format::bits / 8, columns = ROW_BYTES / bytes;
#pragma unroll EPILOGUE_UNROLLING
    for (int first = 0; first < 2 * SUMS; first += columns) {
      Either<bytes == 4, uint2, Either<bytes == 2, u32, u16>> pairs[columns / 4];
      UNROLL for (int pair = 0; pair < columns / 4; ++pair) {
        u32 row = top + pair % 2 * 8 + lane / 4, column = left + first + pair / 2 * 8 + lane % 4 * 2;
        Real x = epilogue(sums[2 * pair], row, column), y = epilogue(sums[2 * pair + 1], row, column + 1);
        if constexpr (bytes == 4) pairs[pair] = {Format::encode(x), Format::encode(y)};
        else pairs[pair] = Format::encode_pair(x, y);
      }
      u8* box = shared.results[warp][stores++ % RESULT_BUFFERS];
      if (lane == 0) wait_for_store_reads<RESULT_BUFFERS - 1>();
      __syncwarp();
      UNROLL for (int pair = 0; pair < columns / 4; ++pair) {
        int row = pair % 2 * 8 + lane / 4, offset = (pair / 2 * 8 + lane % 4 * 2) * bytes;
        *reinterpret_cast<decltype(+pairs)>(box + row * ROW_BYTES + (offset ^ row % 8 * 16)) = pairs[pair];
      }
      asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
      __syncwarp();
      if (lane == 0) store_box(box, map, left + first, top, epilogue.batch);
      shift_down<columns / 2>(sums);
    }
  }

  INLINE void store_one_by_one(Sum (&sums)[SUMS], Epilogue& epilogue, u32 top, u32 left) {
    ROLLED for (int first = 0; first < 2 * SUMS; first += 32) {
      UNROLL for (int sum = 0; sum < 16; ++sum)
        epilogue.store(sums[sum], top + sum / 2 % 2 * 8 + lane / 4,
                       left + first + sum / 4 * 8 + lane % 4 * 2 + sum % 2);
      shift_down<16>(sums);
    }
  }

  template <bool BOXES = STORES_BOXES> INLINE void run(const Maps& maps) {
    for_each_tile(args, [&](Work work) {
      Sum sums[SUMS];
      int steps = divide_up(work.depth, STAGE_DEPTH);
      if constexpr (BY_STAGES) sum_by_stages(sums, steps);
      else sum_directly(sums, steps);

      Epilogue epilogue{args, work.result_batch};
      u32 top = work.row + rank() * TILE_ROWS + 16 * warp;
      if constexpr (BOXES) store_in_boxes<D::Format>(sums, epilogue, top, work.column, maps.d);
      else store_one_by_one(sums, epilogue, top, work.column);
      epilogue.end();
    });
    if (BOXES && lane == 0) wait_for_store_reads<0>();
  }
};

extern "C" __global__ void __launch_bounds__(THREADS, 1) __cluster_dims__(CLUSTER, 1, 1)
    hopper(const __grid_constant__ Arguments args, const __grid_constant__ Maps maps) {
  extern __shared__ __align__(1024) u8 memory[];
  Shared& shared = *reinterpret_cast<Shared*>(memory);
  if (threadIdx.x < STAGES) {
    shared.full[threadIdx.x].initialise(1 + HALVES);
    shared.empty[threadIdx.x].initialise(CLUSTER * MULTIPLIERS);
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  }
  sync_cluster();
  await_turn();
  // Through a shuffle, the compiler knows that a warp's threads agree, and keeps addresses in uniform registers.
  int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  if (warp >= MULTIPLIERS) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    int slot = warp - MULTIPLIERS;
    if (slot == 0) fetch<true>(shared, args, maps.a, slot);
    else if (slot <= HALVES) fetch<false>(shared, args, maps.b, slot);
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    Multiplier{shared, args, warp}.run(maps);
  }
  // A block's barriers must outlast its neighbour's arrivals.
  if (CLUSTER > 1) sync_cluster();
}
