# find_package(hip): hip::host calls the runtime, and hip::device also compiles C++ sources as HIP.

get_filename_component(HIP_ROOT_DIR "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(HIP_PLATFORM "amd")
set(HIP_COMPILER "clang")
set(HIP_RUNTIME "rocclr")
set(HIP_VERSION "@HIP_VERSION@")
foreach(_hip_prefix hip HIP)
  set(${_hip_prefix}_INCLUDE_DIR "${HIP_ROOT_DIR}/include")
  set(${_hip_prefix}_INCLUDE_DIRS "${HIP_ROOT_DIR}/include")
  set(${_hip_prefix}_LIB_INSTALL_DIR "${HIP_ROOT_DIR}/lib")
  set(${_hip_prefix}_BIN_INSTALL_DIR "${HIP_ROOT_DIR}/bin")
  set(${_hip_prefix}_HIPCC_EXECUTABLE "${HIP_ROOT_DIR}/bin/hipcc")
  set(${_hip_prefix}_HIPCONFIG_EXECUTABLE "${HIP_ROOT_DIR}/bin/hipconfig")
  set(${_hip_prefix}_LIBRARIES hip::host hip::device)
endforeach()

if(TARGET hip::host)
  return()
endif()

add_library(hip::amdhip64 SHARED IMPORTED)
set_target_properties(hip::amdhip64 PROPERTIES
  IMPORTED_LOCATION "${HIP_ROOT_DIR}/lib/libamdhip64.so"
  INTERFACE_INCLUDE_DIRECTORIES "${HIP_ROOT_DIR}/include"
  INTERFACE_COMPILE_DEFINITIONS "__HIP_PLATFORM_AMD__=1")

add_library(hip::host INTERFACE IMPORTED)
target_link_libraries(hip::host INTERFACE hip::amdhip64)

# With no target named, the compiler takes LANEWISE_TARGET.
set(_hip_targets ${GPU_TARGETS})
if(NOT _hip_targets)
  set(_hip_targets ${AMDGPU_TARGETS})
endif()
list(TRANSFORM _hip_targets PREPEND "--offload-arch=")

add_library(hip::device INTERFACE IMPORTED)
target_link_libraries(hip::device INTERFACE hip::host)
target_compile_options(hip::device INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-xhip;${_hip_targets}>")
target_link_options(hip::device INTERFACE "$<$<LINK_LANG_AND_ID:CXX,Clang>:--hip-link;${_hip_targets}>")
