// Cooperative groups: the grid, the block, tiles and coalesced lanes.
#pragma once

#ifdef __HIP__
#include <hip/detail/groups/blocks.h>
#include <hip/detail/groups/lanes.h>
#endif
