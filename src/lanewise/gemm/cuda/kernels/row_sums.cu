// The sum of each row of A, in an order that never varies. If D has one batch, A's batches are summed too.
#include "choices.cuh"

// A block takes 32 rows. Neighbouring threads read along whichever axis is contiguous.
extern "C" __global__ void __launch_bounds__(THREADS) row_sums(const __grid_constant__ Arguments args) {
  await_turn();
  __shared__ Sum shares[32][33];
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32, groups = divide_up(args.m, 32);
  int place = A::Elements::along_rows ? warp : lane, share = A::Elements::along_rows ? lane : warp;
  int batch = blockIdx.x / groups, first_row = blockIdx.x % groups * 32;
  Sum sum = 0;
  if (place < args.m - first_row)
    for (int source = batch; source < (ACROSS_BATCHES ? args.batch : batch + 1); ++source)
      for (u32 k = share; k < args.k; k += 32)
        sum += A::Format::decode<Sum>(A::code(args, source, first_row + place, k));
  shares[place][share] = sum;
  __syncthreads();
  sum = shares[warp][lane];
  for (int distance = 16; distance; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
  if (lane == 0 && warp < args.m - first_row) D::store(args, batch, first_row + warp, 0, sum);
}
