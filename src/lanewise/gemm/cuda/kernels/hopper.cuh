// Hopper's barriers, tensor copies and warpgroup products.
#pragma once
#include "choices.cuh"

struct alignas(64) TensorMap {
  u64 opaque[16];
};

struct Barrier {
  u64 state;

  INLINE void initialise(int count) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(count) : "memory");
  }

  INLINE void wait(u32 parity) {
    asm volatile(
        "{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; @!done bra again; }" ::"r"(
            shared_address(this)),
        "r"(parity)
        : "memory");
  }

  INLINE void arrive_and_expect(u32 bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)), "r"(bytes)
                 : "memory");
  }

  // At this barrier's twin in a block of the cluster.
  INLINE void arrive_in(u32 block, u32 enabled) {
    asm volatile(
        "{ .reg .b32 twin; .reg .pred p; setp.ne.b32 p, %2, 0; @p mapa.shared::cluster.u32 twin, %0, %1;"
        "@p mbarrier.arrive.shared::cluster.b64 _, [twin]; }" ::"r"(shared_address(this)),
        "r"(block), "r"(enabled)
        : "memory");
  }
};

INLINE void sync_cluster() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }

// To the same place in each of the cluster's first BLOCKS blocks, or in this block if that is 1.
template <int BLOCKS> INLINE void load_box(void* target, Barrier& barrier, const TensorMap& map, int x, int y, int z) {
  if constexpr (BLOCKS == 1)
    asm volatile(
        "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, %5}], [%2];" ::
            "r"(shared_address(target)),
        "l"(&map), "r"(shared_address(&barrier)), "r"(x), "r"(y), "r"(z)
        : "memory");
  else
    asm volatile(
        "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
        " [%0], [%1, {%3, %4, %5}], [%2], %6;" ::"r"(shared_address(target)),
        "l"(&map), "r"(shared_address(&barrier)), "r"(x), "r"(y), "r"(z), "h"(u16((1 << BLOCKS) - 1))
        : "memory");
}

INLINE void load_bytes(void* target, Barrier& barrier, const void* source, u32 bytes) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                   shared_address(target)),
               "l"(source), "r"(bytes), "r"(shared_address(&barrier))
               : "memory");
}

INLINE void store_box(const void* source, const TensorMap& map, int x, int y, int z) {
  asm volatile(
      "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%2, %3, %4}], [%1]; cp.async.bulk.commit_group;" ::
          "l"(&map),
      "r"(shared_address(source)), "r"(x), "r"(y), "r"(z)
      : "memory");
}

template <int PENDING> INLINE void wait_for_store_reads() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory");
}

// A load from shared memory that the compiler may not put off.
INLINE float4 load_now(const float4* address) {
  float4 four;
  asm volatile("ld.volatile.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(four.x), "=f"(four.y), "=f"(four.z), "=f"(four.w)
               : "r"(shared_address(address)));
  return four;
}

// Rows of 128 swizzled bytes, in groups of 1,024.
INLINE u64 descriptor(const void* rows) { return shared_address(rows) >> 4 | u64(1024 >> 4) << 32 | u64(1) << 62; }

INLINE void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
INLINE void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int PENDING> INLINE void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// The compiler cannot see that a product writes its sums until the wait. This keeps their uses after it.
template <int COUNT> INLINE void settle(Sum (&sums)[COUNT]) {
  UNROLL for (Sum& sum : sums) asm volatile("" : SUM_CONSTRAINT(sum)::"memory");
}

#define SUMS_4(at) \
  SUM_CONSTRAINT(sums[at]), SUM_CONSTRAINT(sums[at + 1]), SUM_CONSTRAINT(sums[at + 2]), SUM_CONSTRAINT(sums[at + 3])
#define SUMS_16(at) SUMS_4(at), SUMS_4(at + 4), SUMS_4(at + 8), SUMS_4(at + 12)
#define SUMS_64(at) SUMS_16(at), SUMS_16(at + 16), SUMS_16(at + 32), SUMS_16(at + 48)
#define FIRST_64                                                                     \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "           \
  "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, " \
  "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
  "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define SECOND_64                                                                                \
  "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, "             \
  "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, "             \
  "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, " \
  "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"

// 64 rows × 128 or 256 columns, over 32 bytes of K.
INLINE void product(Sum (&sums)[64], u64 a, u64 b, int accumulate) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %66, 0; wgmma.mma_async.sync.aligned.m64n128" WGMMA_FORM " {" FIRST_64
               "}, %64, %65, p" WGMMA_FLAGS "; }"
               : SUMS_64(0)
               : "l"(a), "l"(b), "r"(accumulate));
}

INLINE void product(Sum (&sums)[128], u64 a, u64 b, int accumulate) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %130, 0; wgmma.mma_async.sync.aligned.m64n256" WGMMA_FORM " {" FIRST_64
               ", " SECOND_64 "}, %128, %129, p" WGMMA_FLAGS "; }"
               : SUMS_64(0), SUMS_64(64)
               : "l"(a), "l"(b), "r"(accumulate));
}
