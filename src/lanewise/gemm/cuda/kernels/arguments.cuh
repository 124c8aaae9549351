// What every kernel is given. steps.py packs it, and says in choices.cuh what it means.
#pragma once
#include "format.cuh"

// Strides count elements, or bits if the elements are packed.
struct Place {
  i64 offset_bytes, batch, row, column;
};

struct Arguments {
  u8* addresses[ADDRESS_COUNT];
  double alpha, beta, clamp_low, clamp_high;
  int batch, m, n, k;
  // K is cut into this many parts of this depth. Each part's results form a batch of their own.
  int parts, part_depth;
  Place places[PLACE_COUNT];
};

enum Stride { ZERO, UNIT, ANY };

struct Absent {
  static constexpr bool present = false;
  template <class Real> static INLINE Real load(const Arguments&, i64, int, int) { return 1; }
};

template <class FORMAT, int ADDRESS, int PLACE, Stride BATCH, Stride ROW, Stride COLUMN, bool INDIRECT> struct View {
  using Format = FORMAT;
  using Stored = typename Format::Stored;
  static constexpr bool present = true, packed = Format::bits < 8;
  static constexpr bool along_rows = COLUMN == UNIT, shared = BATCH == ZERO && !INDIRECT;
  static constexpr int unit = packed ? Format::bits : 1;

  static INLINE const Place& place(const Arguments& args) { return args.places[PLACE]; }

  static INLINE Stored* start(const Arguments& args, i64 batch) {
    if constexpr (INDIRECT) return reinterpret_cast<Stored**>(args.addresses[ADDRESS])[batch];
    return reinterpret_cast<Stored*>(args.addresses[ADDRESS] + place(args).offset_bytes);
  }

  static INLINE i64 offset(const Arguments& args, i64 batch, int row, int column) {
    auto step = [](Stride kind, i64 stride) { return kind == ZERO ? 0 : kind == UNIT ? unit : stride; };
    const Place& strides = place(args);
    return batch * step(BATCH, strides.batch) + row * step(ROW, strides.row) + column * step(COLUMN, strides.column);
  }

  // Packed rows must be contiguous, and start on a byte.
  static INLINE Stored* address(const Arguments& args, i64 batch, int row, int column) {
    if constexpr (packed)
      return start(args, batch) + (offset(args, batch, row, 0) >> 3) + u32(u64(u32(column)) * unit / 8);
    return start(args, batch) + offset(args, batch, row, 0) + offset(args, 0, 0, column);
  }

  static INLINE typename Format::Code code(const Arguments& args, i64 batch, i64 offset) {
    const Stored* data = start(args, batch);
    if constexpr (!packed) return data[offset];
    u32 pair = data[offset >> 3] | data[(offset + Format::bits - 1) >> 3] << 8;
    return pair >> (offset & 7) & ((1 << unit) - 1);
  }

  template <class Real> static INLINE Real load(const Arguments& args, i64 batch, int row, int column) {
    return Format::template decode<Real>(code(args, batch, offset(args, batch, row, column)));
  }

  template <class Real> static INLINE void store(const Arguments& args, i64 batch, int row, int column, Real value) {
    *address(args, batch, row, column) = Format::encode(value);
  }
};

INLINE int divide_up(int count, int step) { return (u32(count) + step - 1) / step; }

// One tile of one part of one batch.
struct Work {
  int batch, row, column, first_k, depth;
  i64 result_batch;

  template <int ROWS, int COLUMNS> static INLINE u32 count(const Arguments& args) {
    return u32(divide_up(args.m, ROWS)) * divide_up(args.n, COLUMNS) * args.batch * args.parts;
  }

  // Tiles go down a band of rows before they go across, so that those in flight share operands in L2.
  template <int ROWS, int COLUMNS> static INLINE Work numbered(const Arguments& args, u32 number) {
    constexpr u32 band = 2048 / ROWS;
    u32 down = divide_up(args.m, ROWS), across = divide_up(args.n, COLUMNS);
    u32 matrix = number / (down * across), tile = number % (down * across);
    u32 top = tile / across / band * band, height = min(band, down - top), within = tile - top * across;
    int first_k = matrix / args.batch * args.part_depth;
    return {int(matrix % args.batch),
            int((top + within % height) * ROWS),
            int(within / height * COLUMNS),
            first_k,
            min(args.part_depth, args.k - first_k),
            matrix};
  }
};

// On Hopper a kernel is launched while the one before it ends. It must call this before it touches memory.
INLINE void await_turn() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

INLINE u32 shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }
