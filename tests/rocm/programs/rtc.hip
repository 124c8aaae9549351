#include <hip/hiprtc.h>

#include "check.h"

static const char source[] = R"(
#include "factor.h"
__device__ int calls;
template <class T> __global__ void scale(T* data, T extra) { data[threadIdx.x] *= FACTOR + extra; calls = 1; }
)";

static hipModule_t module;

static hipFunction_t build() {
  const char *header = "#define FACTOR (BASE + 1)", *name = "factor.h", *symbol;
  const char* options[] = {"--gpu-architecture=gfx942:sramecc+:xnack-", "-DBASE=2"};
  hiprtcProgram program;
  hipFunction_t function;
  size_t size;
  OK(hiprtcCreateProgram(&program, source, "scale.hip", 1, &header, &name));
  OK(hiprtcAddNameExpression(program, "scale<float>"));
  FAILS(HIPRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION, hiprtcGetLoweredName(program, "scale<float>", &symbol));
  OK(hiprtcCompileProgram(program, 2, options));
  FAILS(HIPRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION, hiprtcAddNameExpression(program, "scale<int>"));
  FAILS(HIPRTC_ERROR_NAME_EXPRESSION_NOT_VALID, hiprtcGetLoweredName(program, "scale<int>", &symbol));
  OK(hiprtcGetLoweredName(program, "scale<float>", &symbol));
  CHECK(!strcmp(symbol, "_Z5scaleIfEvPT_S0_"));
  OK(hiprtcGetCodeSize(program, &size));
  char* code = (char*)malloc(size);
  OK(hiprtcGetCode(program, code));
  OK(hipModuleLoadData(&module, code));
  free(code);
  OK(hipModuleGetFunction(&function, module, symbol));
  OK(hiprtcDestroyProgram(&program));
  return function;
}

CASE(a_module_takes_arguments_in_both_ways) {
  hipFunction_t function = build(), other;
  struct { float* data; float extra; } arguments = {pinned<float>(1), 1};
  size_t size = sizeof arguments;
  void* pointers[] = {&arguments.data, &arguments.extra};
  void* extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &arguments, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   HIP_LAUNCH_PARAM_END};
  *arguments.data = 1;
  OK(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, pointers, nullptr));
  arguments.extra = 7;
  OK(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra));
  FAILS(hipErrorInvalidValue, hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, pointers, extra));
  size = 8;
  FAILS(hipErrorInvalidValue, hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra));
  void* calls;
  OK(hipModuleGetGlobal(&calls, &size, module, "calls"));
  CHECK(fetch((int*)calls) == 1 && size == 4 && *arguments.data == 40);
  FAILS(hipErrorNotFound, hipModuleGetFunction(&other, module, "absent"));
  OK(hipModuleUnload(module));
  FAILS(hipErrorInvalidHandle, hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, pointers, nullptr));
}

CASE(bad_programs_return_a_status) {
  hiprtcProgram program;
  size_t size;
  FAILS(HIPRTC_ERROR_INVALID_INPUT, hiprtcCreateProgram(&program, nullptr, nullptr, 0, nullptr, nullptr));
  FAILS(HIPRTC_ERROR_INVALID_INPUT, hiprtcCreateProgram(&program, "", nullptr, 1, nullptr, nullptr));
  FAILS(HIPRTC_ERROR_INVALID_INPUT, hiprtcCreateProgram(&program, "", nullptr, -1, nullptr, nullptr));
  OK(hiprtcCreateProgram(&program, "", nullptr, 0, nullptr, nullptr));
  FAILS(HIPRTC_ERROR_INVALID_PROGRAM, hiprtcGetCodeSize(program, &size));
  const char* option = "--offload-arch=gfx90a";
  FAILS(HIPRTC_ERROR_INVALID_OPTION, hiprtcCompileProgram(program, 1, &option));
  char log[1000];
  OK(hiprtcGetProgramLogSize(program, &size));
  OK(hiprtcGetProgramLog(program, log));
  CHECK(size == strlen(log) + 1 && strstr(log, "gfx942"));
  hiprtcProgram stale = program;
  OK(hiprtcDestroyProgram(&program));
  FAILS(HIPRTC_ERROR_INVALID_PROGRAM, hiprtcDestroyProgram(&stale));
  CHECK(!strcmp(hiprtcGetErrorString(HIPRTC_ERROR_LINKING), "HIPRTC_ERROR_LINKING"));
}
