// Clocks, the compute unit's number, and the read-only load.
#pragma once

#include <hip/detail/qualifiers.h>

__lanewise_device long long __clock64() { return __builtin_readcyclecounter(); }
__lanewise_device long long __clock() { return __clock64(); }
__lanewise_device long long clock64() { return __clock64(); }
__lanewise_device long long clock() { return __clock64(); }
__lanewise_device long long wall_clock64() { return __builtin_readsteadycounter(); }

#define __lanewise_register_field(number, start, bits) __builtin_amdgcn_s_getreg((bits - 1) << 11 | start << 6 | number)

// Die, shader engine and compute unit on CDNA; shader engine, array and workgroup processor on RDNA.
__lanewise_device unsigned __smid() {
#ifdef __GFX9__
  return __lanewise_register_field(20, 0, 4) << 6 | __lanewise_register_field(4, 13, 2) << 4 |
         __lanewise_register_field(4, 8, 4);
#else
  return __lanewise_register_field(23, 18, 3) << 5 | __lanewise_register_field(23, 16, 1) << 4 |
         __lanewise_register_field(23, 10, 4);
#endif
}

template <class T>
__lanewise_device T __ldg(const T* address) { return *address; }
