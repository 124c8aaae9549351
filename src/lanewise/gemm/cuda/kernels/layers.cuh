// An operand as Hopper's kernel reads it: each tile is a sum of layers, with a factor for each row of each.
// A tile has 128 rows, and as much of K as a stage holds.
#pragma once
#include "choices.cuh"

// A tile's note.
constexpr u32 LAYER_COUNT = 7, MOVED = 8, HAS_FACTORS = 16, VARYING_FACTORS = 32;

// A thread's factors for four columns lie together.
INLINE int factor_index(int row) { return (row & ~15) + row / 2 % 4 * 4 + row / 8 % 2 * 2 + row % 2; }
