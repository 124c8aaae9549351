// Copies 64 dwords through LDS by tensor DMA. FIFTH is empty, or a fifth group and its comma.
using Four = int __attribute__((ext_vector_type(4)));
using Eight = unsigned __attribute__((ext_vector_type(8)));

__device__ Four places(const void* global, const void* lds) {
  auto address = reinterpret_cast<unsigned long>(global);
  return {1, int(reinterpret_cast<unsigned long>(lds)), int(address), int(address >> 32 | 2u << 30)};
}

extern "C" __global__ void copy(const int* source, int* destination) {
  __shared__ int tile[64];
  const Eight row = {2 << 16, 64 << 16, 1 << 16, 64 << 16, 1, 64, 0, 0};
  __builtin_amdgcn_tensor_load_to_lds(places(source, tile), row, Four{0, 0, 0, 0}, Four{}, FIFTH POLICY);
  __builtin_amdgcn_s_wait_tensorcnt(0);
  __builtin_amdgcn_tensor_store_from_lds(places(destination, tile), row, Four{}, Four{}, FIFTH 0);
  __builtin_amdgcn_s_wait_tensorcnt(0);
}
