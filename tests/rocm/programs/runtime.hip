// Cases whose names end in _on_cpu need what only the cpu engine has.
#include <fenv.h>
#include <hip/hip_ext.h>
#include <pthread.h>
#include <unistd.h>

#include "check.h"

__device__ int counter = 5;
__constant__ float weights[4];
__managed__ int shared_total = 40;

__global__ void append(int* number, int digit) { *number = *number * 10 + digit; }
__global__ void add(float* out, float a, float b) { *out = a + b; }
__global__ void use_variables(float* out) {
  *out = weights[0] + weights[3] + counter++;
  shared_total += 1;
}
__global__ void await(int* flag, int* then) {
  while (!__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)) {}
  if (then) __hip_atomic_store(then, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
}
__global__ void reverse(int* data) {
  extern __shared__ int staged[];
  staged[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}
__global__ void all_arrive(int* arrived) {
  if (threadIdx.x) return;
  atomicAdd(arrived, 1);
  while (atomicAdd(arrived, 0) < gridDim.x) {}
}
struct Odd { char tag; double value; short last; };
__global__ void unpack(char first, Odd odd, double* out) { *out = first + odd.tag + odd.value + odd.last; }

static hipStream_t new_stream(unsigned flags = hipStreamDefault) {
  hipStream_t stream;
  OK(hipStreamCreateWithFlags(&stream, flags));
  return stream;
}

static hipEvent_t new_event(unsigned flags = hipEventDefault) {
  hipEvent_t event;
  OK(hipEventCreateWithFlags(&event, flags));
  return event;
}

static void delay(hipStream_t stream) { OK(hipLaunchHostFunc(stream, [](void*) { usleep(50000); }, nullptr)); }
static void release(int* flag) { __atomic_store_n(flag, 1, __ATOMIC_RELEASE); }

CASE(properties_describe_the_target) {
  hipDeviceProp_t properties;
  int count, value;
  OK(hipGetDeviceCount(&count));
  OK(hipGetDeviceProperties(&properties, 1));
  CHECK(count == 2 && !strcmp(properties.gcnArchName, "gfx942"));
  CHECK(properties.warpSize == 64 && properties.multiProcessorCount == 304);
  CHECK(properties.major == 9 && properties.minor == 4 && properties.arch.hasDoubles);
  OK(hipDeviceGetAttribute(&value, hipDeviceAttributeMaxSharedMemoryPerBlock, 0));
  CHECK(value == 65536);
  char name[4];
  OK(hipDeviceGetName(name, sizeof name, 0));
  CHECK(!strcmp(name, "AMD"));
  FAILS(hipErrorInvalidDevice, hipSetDevice(2));
  FAILS(hipErrorInvalidDevice, hipSetDevice(-1));
}

CASE(the_last_error_lasts_until_it_is_taken) {
  int count;
  FAILS(hipErrorInvalidValue, hipGetDeviceCount(nullptr));
  OK(hipGetDeviceCount(&count));
  FAILS(hipErrorInvalidValue, hipPeekAtLastError());
  FAILS(hipErrorInvalidValue, hipGetLastError());
  OK(hipGetLastError());
  CHECK(!strcmp(hipGetErrorName(hipErrorOutOfMemory), "hipErrorOutOfMemory"));
  CHECK(!strcmp(hipGetErrorString(hipErrorInvalidValue), "invalid argument"));
  CHECK(hipGetErrorString((hipError_t)1001) && hipGetLastError() == hipSuccess);
}

CASE(bad_memory_calls_return_a_status) {
  char *device, host[2048];
  void* none = host;
  OK(hipMalloc(&none, 0));
  CHECK(!none);
  OK(hipFree(nullptr));
  FAILS(hipErrorInvalidValue, hipMalloc((void**)nullptr, 1));
  device = host;
  FAILS(hipErrorOutOfMemory, hipMalloc(&device, 1ull << 60));
  CHECK(!device);
  FAILS(hipErrorOutOfMemory, hipMalloc(&device, ~0ull));
  OK(hipMalloc(&device, 1000));
  FAILS(hipErrorInvalidValue, hipMemcpy(device, host, 1001, hipMemcpyHostToDevice));
  FAILS(hipErrorInvalidValue, hipMemcpy(host, device + 999, 2, hipMemcpyDeviceToHost));
  FAILS(hipErrorInvalidValue, hipMemcpy(device + 1000, host, 1, hipMemcpyHostToDevice));
  FAILS(hipErrorInvalidValue, hipMemcpy(nullptr, host, 1, hipMemcpyHostToDevice));
  FAILS(hipErrorInvalidValue, hipMemcpy(device, (void*)64, 1, hipMemcpyHostToDevice));
  FAILS(hipErrorInvalidMemcpyDirection, hipMemcpy(device, host, 1, (hipMemcpyKind)7));
  FAILS(hipErrorInvalidValue, hipMemset(device, 0, 1001));
  FAILS(hipErrorInvalidValue, hipMemset(host, 0, 1));
  FAILS(hipErrorInvalidValue, hipFree(device + 8));
  FAILS(hipErrorInvalidValue, hipFree(host));
  FAILS(hipErrorInvalidValue, hipHostFree(device));
  OK(hipFree(device));
  FAILS(hipErrorInvalidValue, hipFree(device));
  FAILS(hipErrorInvalidValue, hipMemcpy(host, device, 1, hipMemcpyDeviceToHost));
  OK(hipFree(pinned<int>(1)));
}

CASE(bad_handles_return_a_status) {
  hipStream_t stream = new_stream();
  hipEvent_t event = new_event();
  hipModule_t module;
  hipIpcMemHandle_t shared;
  FAILS(hipErrorInvalidHandle, hipStreamSynchronize((hipStream_t)event));
  OK(hipStreamDestroy(stream));
  OK(hipEventDestroy(event));
  FAILS(hipErrorInvalidHandle, hipStreamDestroy(stream));
  FAILS(hipErrorInvalidHandle, hipStreamDestroy(nullptr));
  FAILS(hipErrorInvalidHandle, hipEventRecord(event));
  FAILS(hipErrorInvalidHandle, hipModuleUnload((hipModule_t)&module));
  FAILS(hipErrorInvalidImage, hipModuleLoadData(&module, "plain text, and no code object"));
  FAILS(hipErrorInvalidValue, hipModuleLoadData(&module, nullptr));
  FAILS(hipErrorFileNotFound, hipModuleLoad(&module, "absent.hsaco"));
  hipTextureObject_t texture;
  hipResourceDesc resource = {hipResourceTypeLinear};
  hipTextureDesc sampling = {};
  resource.res.linear.desc = hipCreateChannelDesc(32, 0, 0, 0, hipChannelFormatKindFloat);
  FAILS(hipErrorNotSupported, hipCreateTextureObject(&texture, &resource, &sampling, nullptr));
  FAILS(hipErrorNotSupported, hipIpcGetMemHandle(&shared, nullptr));
  FAILS(hipErrorInvalidDeviceFunction, hipLaunchKernel((void*)&module, 1, 1, nullptr));
  FAILS(hipErrorInvalidValue, hipLaunchKernel(append, 1, 1, nullptr));
  append<<<1, 2000>>>(nullptr, 0);
  FAILS(hipErrorInvalidConfiguration, hipGetLastError());
  append<<<0, 1>>>(nullptr, 0);
  FAILS(hipErrorInvalidConfiguration, hipGetLastError());
}

CASE(fills_have_three_widths) {
  uint32_t* device;
  OK(hipMalloc(&device, 12));
  OK(hipMemsetD32(device, 0x01020304, 3));
  OK(hipMemsetD16(device + 1, 0xABCD, 1));
  OK(hipMemset(device + 2, 0x1FF, 3));
  CHECK(fetch(device) == 0x01020304 && fetch(device + 1) == 0x0102ABCD && fetch(device + 2) == 0x01FFFFFF);
}

CASE(pitched_copies_move_a_box) {
  char source[4][5][6], result[2][3][4];
  for (int n = 0; n < 120; ++n) (&source[0][0][0])[n] = n;
  hipPitchedPtr device;
  OK(hipMalloc3D(&device, make_hipExtent(6, 5, 4)));
  CHECK(device.pitch == 256);
  OK(hipMemcpy2D(device.ptr, device.pitch, source, 6, 6, 20, hipMemcpyHostToDevice));
  OK(hipMemset3D(device, -1, make_hipExtent(3, 2, 2)));
  hipMemcpy3DParms copy = {};
  copy.srcPtr = device, copy.srcPos = make_hipPos(2, 1, 1), copy.kind = hipMemcpyDefault;
  copy.dstPtr = make_hipPitchedPtr(result, 4, 4, 3), copy.extent = make_hipExtent(4, 3, 2);
  OK(hipMemcpy3D(&copy));
  for (int z = 0; z < 2; ++z)
    for (int y = 0; y < 3; ++y)
      for (int x = 0; x < 4; ++x) CHECK(result[z][y][x] == (x + y + z ? source[z + 1][y + 1][x + 2] : -1));
  hip_Memcpy2D flat = {};
  flat.srcMemoryType = hipMemoryTypeDevice, flat.srcDevice = device.ptr, flat.srcPitch = 256, flat.srcY = 3;
  flat.dstMemoryType = hipMemoryTypeHost, flat.dstHost = result, flat.WidthInBytes = 2, flat.Height = 2;
  OK(hipMemcpyParam2D(&flat));
  CHECK(!memcmp(result, "\x12\x13\x18\x19", 4));
  FAILS(hipErrorInvalidPitchValue, hipMemcpy2D(device.ptr, 256, source, 5, 6, 1, hipMemcpyHostToDevice));
  FAILS(hipErrorInvalidValue, hipMemset2D(device.ptr, 256, 0, 6, 21));
}

CASE(pointers_know_their_kind) {
  int *device, *managed, plain[4];
  hipPointerAttribute_t found;
  OK(hipMalloc(&device, 8));
  OK(hipMallocManaged(&managed, 4));
  OK(hipPointerGetAttributes(&found, device + 1));
  CHECK(found.type == hipMemoryTypeDevice && found.devicePointer == device + 1 && !found.hostPointer);
  OK(hipPointerGetAttributes(&found, managed));
  CHECK(found.type == hipMemoryTypeManaged && found.isManaged);
  OK(hipPointerGetAttributes(&found, plain));
  CHECK(found.type == hipMemoryTypeUnregistered);
  OK(hipHostRegister(plain, sizeof plain));
  FAILS(hipErrorHostMemoryAlreadyRegistered, hipHostRegister(plain + 1, 4));
  OK(hipPointerGetAttributes(&found, plain));
  CHECK(found.type == hipMemoryTypeHost);
  OK(hipHostUnregister(plain));
  FAILS(hipErrorHostMemoryNotRegistered, hipHostUnregister(plain));
  *managed = 4;
  append<<<1, 1>>>(managed, 2);
  OK(hipDeviceSynchronize());
  CHECK(*managed == 42);
}

CASE(each_device_has_its_own_variables) {
  const float given[] = {100, 0, 0, 20};
  float* out = pinned<float>(1);
  int count;
  size_t size;
  OK(hipMemcpyToSymbol(HIP_SYMBOL(weights), given, sizeof given));
  shared_total += 1;
  use_variables<<<1, 1>>>(out);
  OK(hipMemcpyFromSymbol(&count, counter, 4));
  CHECK(*out == 125 && count == 6 && shared_total == 42);
  OK(hipGetSymbolSize(&size, weights));
  CHECK(size == 16);
  FAILS(hipErrorInvalidValue, hipMemcpyToSymbol(weights, given, 16, 4));
  FAILS(hipErrorInvalidSymbol, hipMemcpyToSymbol(count, given, 4));
  OK(hipSetDevice(1));
  OK(hipMemcpyFromSymbol(&count, counter, 4));
  CHECK(count == 5);
  OK(hipSetDevice(0));
}

CASE(arguments_and_dynamic_lds_arrive) {
  int* data = pinned<int>(100);
  double* sum = pinned<double>(1);
  for (int n = 0; n < 100; ++n) data[n] = n;
  hipLaunchKernelGGL(reverse, 1, 100, 400, 0, data);
  hipLaunchConfig_t config = {1, 1};
  OK(hipLaunchKernelEx(&config, unpack, 1, Odd{20, 0.5, 300}, sum));
  OK(hipDeviceSynchronize());
  CHECK(data[0] == 99 && data[99] == 0 && *sum == 321.5);
}

CASE(streams_keep_their_order) {
  int* number = pinned<int>(1);
  hipStream_t first = new_stream(), second = new_stream(), apart = new_stream(hipStreamNonBlocking);
  hipEvent_t event = new_event();
  delay(first);
  append<<<1, 1, 0, first>>>(number, 1);
  append<<<1, 1>>>(number, 2);
  append<<<1, 1, 0, second>>>(number, 3);
  OK(hipEventRecord(event, second));
  OK(hipStreamWaitEvent(apart, event));
  OK(hipEventRecord(event, new_stream(hipStreamNonBlocking)));
  OK(hipStreamAddCallback(apart, [](hipStream_t, hipError_t, void* at) { *(int*)at = *(int*)at * 10 + 4; }, number));
  OK(hipStreamDestroy(first));
  OK(hipStreamSynchronize(apart));
  CHECK(*number == 1234);
}

CASE(an_asynchronous_copy_has_read_ordinary_memory_on_return) {
  int *flag = pinned<int>(1), *device, value = 7;
  hipStream_t stream = new_stream();
  OK(hipMalloc(&device, 4));
  OK(hipStreamWaitValue32(stream, flag, 1, hipStreamWaitValueEq));
  OK(hipMemcpyAsync(device, &value, 4, hipMemcpyHostToDevice, stream));
  value = 0;
  FAILS(hipErrorNotReady, hipStreamQuery(stream));
  FAILS(hipErrorNotReady, hipStreamQuery(nullptr));
  OK(hipGetLastError());
  OK(hipStreamWriteValue32(new_stream(), flag, 1, 0));
  OK(hipMemcpyAsync(&value, device, 4, hipMemcpyDeviceToHost, stream));
  CHECK(value == 7);
}

static int fetch_apart(const int* device) {
  static const hipStream_t apart = new_stream(hipStreamNonBlocking);
  int value;
  OK(hipMemcpyWithStream(&value, device, 4, hipMemcpyDefault, apart));
  return value;
}

CASE(a_synchronous_copy_follows_the_devices_whose_memory_it_touches) {
  int *near, *far;
  OK(hipMalloc(&near, 4));
  OK(hipSetDevice(1));
  OK(hipMalloc(&far, 4));
  delay(0);
  OK(hipMemsetD32Async(far, 1, 1));
  OK(hipSetDevice(0));
  CHECK(fetch(far) == 1);
  delay(0);
  OK(hipMemsetD32Async(near, 2, 1));
  OK(hipMemcpy(far, near, 4, hipMemcpyDeviceToDevice));
  CHECK(fetch_apart(far) == 2);
}

CASE(a_synchronous_fill_is_only_queued_behind_work_and_from_an_allocations_start) {
  int *flag = pinned<int>(1), *device;
  OK(hipMalloc(&device, 8));
  OK(hipDeviceSynchronize());
  OK(hipMemsetD32(device, 1, 1));
  OK(hipMemcpy(device + 1, device, 4, hipMemcpyDeviceToDevice));
  CHECK(fetch_apart(device + 1) == 1);
  delay(0);
  OK(hipMemsetD32(device + 1, 2, 1));
  CHECK(fetch_apart(device + 1) == 2);
  OK(hipStreamWaitValue32(0, flag, 1, hipStreamWaitValueEq));
  OK(hipMemsetD32(device, 3, 1));
  CHECK(fetch_apart(device) == 1);
  release(flag);
  CHECK(fetch(device) == 3);
}

CASE(events_time_the_work_between_them) {
  hipEvent_t start = new_event(), stop = new_event(), untimed = new_event(hipEventDisableTiming);
  int* flag = pinned<int>(2);
  float milliseconds;
  FAILS(hipErrorInvalidHandle, hipEventElapsedTime(&milliseconds, start, stop));
  OK(hipStreamWaitValue32(0, flag, 1, hipStreamWaitValueGte));
  hipExtLaunchKernelGGL(append, 1, 1, 0, 0, start, untimed, 0, flag + 1, 1);
  OK(hipLaunchHostFunc(0, [](void*) { usleep(20000); }, nullptr));
  OK(hipEventRecord(stop));
  FAILS(hipErrorNotReady, hipEventElapsedTime(&milliseconds, start, stop));
  release(flag);
  OK(hipEventSynchronize(stop));
  OK(hipEventElapsedTime(&milliseconds, start, stop));
  CHECK(milliseconds >= 20 && flag[1] == 1);
  FAILS(hipErrorInvalidHandle, hipEventElapsedTime(&milliseconds, start, untimed));
}

CASE(a_kernel_may_wait_for_the_host_and_for_another_stream) {
  int* flags = pinned<int>(3);
  await<<<1, 1, 0, new_stream()>>>(flags + 1, flags + 2);
  await<<<1, 1, 0, new_stream()>>>(flags, flags + 1);
  release(flags);
  while (!__atomic_load_n(flags + 2, __ATOMIC_ACQUIRE)) usleep(100);
  OK(hipDeviceSynchronize());
}

CASE(kernels_may_use_ordinary_host_memory_on_cpu) {
  int number = 4;
  append<<<1, 1>>>(&number, 2);
  OK(hipDeviceSynchronize());
  CHECK(number == 42);
}

CASE(the_programs_rounding_mode_stays_on_the_host) {
  float* out = pinned<float>(1);
  fesetround(FE_UPWARD);
  add<<<1, 1>>>(out, 1, 1e-10f);
  OK(hipDeviceSynchronize());
  CHECK(*out == 1 && fegetround() == FE_UPWARD);
  fesetround(FE_TONEAREST);
}

CASE(memory_follows_stream_order) {
  hipStream_t stream = new_stream();
  hipMemPool_t pool;
  uint64_t used, peak;
  int *device, *result = pinned<int>(1);
  OK(hipMallocAsync(&device, 400, stream));
  OK(hipMemsetD32Async(device, 4, 1, stream));
  append<<<1, 1, 0, stream>>>(device, 2);
  OK(hipMemcpyAsync(result, device, 4, hipMemcpyDefault, stream));
  OK(hipFreeAsync(device, stream));
  FAILS(hipErrorInvalidValue, hipFreeAsync(device, stream));
  OK(hipStreamSynchronize(stream));
  OK(hipDeviceGetDefaultMemPool(&pool, 0));
  OK(hipMemPoolGetAttribute(pool, hipMemPoolAttrUsedMemCurrent, &used));
  OK(hipMemPoolGetAttribute(pool, hipMemPoolAttrUsedMemHigh, &peak));
  CHECK(*result == 42 && used == 0 && peak == 400);
}

CASE(a_captured_graph_runs_only_when_launched) {
  hipStream_t origin = new_stream(), fork = new_stream();
  hipEvent_t event = new_event();
  hipGraph_t graph;
  hipGraphExec_t executable;
  int *number = pinned<int>(1), *scratch;
  OK(hipStreamBeginCapture(origin, hipStreamCaptureModeGlobal));
  OK(hipMallocAsync(&scratch, 4, origin));
  OK(hipMemcpyAsync(scratch, number, 4, hipMemcpyDefault, origin));
  OK(hipEventRecord(event, origin));
  OK(hipStreamWaitEvent(fork, event));
  append<<<1, 1, 0, fork>>>(scratch, 1);
  OK(hipEventRecord(event, fork));
  OK(hipStreamWaitEvent(origin, event));
  append<<<1, 1, 0, origin>>>(scratch, 2);
  OK(hipMemcpyAsync(number, scratch, 4, hipMemcpyDefault, origin));
  OK(hipFreeAsync(scratch, origin));
  OK(hipStreamEndCapture(origin, &graph));
  OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  OK(hipGraphDestroy(graph));
  OK(hipDeviceSynchronize());
  CHECK(*number == 0);
  OK(hipGraphLaunch(executable, fork));
  OK(hipGraphLaunch(executable, fork));
  OK(hipGraphExecDestroy(executable));
  OK(hipStreamSynchronize(fork));
  CHECK(*number == 1212);
}

CASE(a_capture_keeps_its_rules) {
  hipStream_t origin = new_stream(), fork = new_stream();
  hipEvent_t event = new_event();
  hipStreamCaptureStatus status;
  hipGraph_t graph;
  void* memory;
  FAILS(hipErrorIllegalState, hipStreamEndCapture(origin, &graph));
  FAILS(hipErrorStreamCaptureUnsupported, hipStreamBeginCapture(nullptr, hipStreamCaptureModeGlobal));

  OK(hipStreamBeginCapture(origin, hipStreamCaptureModeGlobal));
  hipStreamCaptureMode mode = hipStreamCaptureModeRelaxed;
  OK(hipThreadExchangeStreamCaptureMode(&mode));
  OK(hipMalloc(&memory, 4));
  OK(hipThreadExchangeStreamCaptureMode(&mode));
  FAILS(hipErrorStreamCaptureUnsupported, hipMalloc(&memory, 4));
  OK(hipStreamIsCapturing(origin, &status));
  CHECK(status == hipStreamCaptureStatusInvalidated);
  FAILS(hipErrorStreamCaptureInvalidated, hipStreamEndCapture(origin, &graph));

  OK(hipStreamBeginCapture(origin, hipStreamCaptureModeRelaxed));
  FAILS(hipErrorStreamCaptureImplicit, hipMemsetAsync(memory, 0, 4));
  FAILS(hipErrorStreamCaptureInvalidated, hipStreamEndCapture(origin, &graph));

  OK(hipStreamBeginCapture(origin, hipStreamCaptureModeGlobal));
  OK(hipEventRecord(event, origin));
  OK(hipStreamWaitEvent(fork, event));
  OK(hipMemsetAsync(memory, 0, 4, fork));
  FAILS(hipErrorStreamCaptureUnmatched, hipStreamEndCapture(fork, &graph));
  FAILS(hipErrorStreamCaptureUnjoined, hipStreamEndCapture(origin, &graph));
  OK(hipStreamSynchronize(fork));
}

CASE(occupancy_follows_waves_and_lds) {
  int blocks, threads;
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, reverse, 256, 0));
  CHECK(blocks == 32 / 4);
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, reverse, 64, 20000));
  CHECK(blocks == 65536 / 20000);
  OK(hipOccupancyMaxPotentialBlockSize(&blocks, &threads, reverse));
  CHECK(threads == 1024 && blocks == 2 * 304);
}

CASE(a_cooperative_grid_is_resident_at_once) {
  int* arrived = pinned<int>(1);
  void* arguments[] = {&arrived};
  OK(hipLaunchCooperativeKernel(all_arrive, 40, 64, arguments));
  OK(hipDeviceSynchronize());
  CHECK(*arrived == 40);
  FAILS(hipErrorCooperativeLaunchTooLarge, hipLaunchCooperativeKernel(all_arrive, 609, 1024, arguments));
}

CASE(functions_are_found_by_name) {
  void* found;
  hipDriverProcAddressQueryResult outcome;
  OK(hipGetProcAddress("hipGetDeviceProperties", &found, HIP_VERSION / 100000, 0, &outcome));
  CHECK(found == (void*)hipGetDeviceProperties && outcome == HIP_GET_PROC_ADDRESS_SUCCESS);
  OK(hipGetProcAddress("malloc", &found, 700, 0, &outcome));
  CHECK(!found && outcome == HIP_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
}

static void* work_alone(void* argument) {
  const int index = (long)argument;
  int *number, device;
  OK(hipSetDevice(index % 2));
  if (index % 2) hipMalloc((void**)nullptr, 1);
  for (int round = 0; round < 10; ++round) {
    OK(hipMalloc(&number, 4));
    OK(hipMemsetD32Async(number, index, 1, hipStreamPerThread));
    append<<<1, 1, 0, hipStreamPerThread>>>(number, round);
    CHECK(fetch(number) == 10 * index + round);
    OK(hipFree(number));
  }
  OK(hipGetDevice(&device));
  CHECK(device == index % 2 && hipGetLastError() == (index % 2 ? hipErrorInvalidValue : hipSuccess));
  return nullptr;
}

CASE(threads_have_their_own_device_and_last_error) {
  pthread_t threads[6];
  for (long n = 0; n < 6; ++n) pthread_create(threads + n, nullptr, work_alone, (void*)n);
  for (pthread_t thread : threads) pthread_join(thread, nullptr);
}
