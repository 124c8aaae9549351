// The epilogue alone, on the sums of K's parts. With no parts, the product is zero.
#include "epilogue.cuh"

template <class Parts> INLINE Sum total(const Arguments& args, int batch, int row, int column) {
  Sum sum = 0;
  if constexpr (Parts::present)
    for (i64 part = 0; part < args.parts; ++part)
      sum += Parts::template load<Sum>(args, part * args.batch + batch, row, column);
  return sum;
}

extern "C" __global__ void __launch_bounds__(THREADS) finish(const __grid_constant__ Arguments args) {
  await_turn();
  i64 area = i64(args.m) * args.n, pieces = (area + THREADS - 1) / THREADS;
  for (i64 piece = blockIdx.x; piece < pieces * args.batch; piece += gridDim.x) {
    Epilogue epilogue{args, piece / pieces};
    i64 place = piece % pieces * THREADS + threadIdx.x;
    int row = place / args.n, column = place % args.n;
    if (place < area) epilogue.store(total<PartialSums>(args, epilogue.batch, row, column), row, column);
    epilogue.end();
  }
}
