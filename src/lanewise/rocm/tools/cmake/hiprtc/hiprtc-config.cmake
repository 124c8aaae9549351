# find_package(hiprtc): hiprtc::hiprtc.

if(TARGET hiprtc::hiprtc)
  return()
endif()

get_filename_component(_hiprtc_root "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

add_library(hiprtc::hiprtc SHARED IMPORTED)
set_target_properties(hiprtc::hiprtc PROPERTIES
  IMPORTED_LOCATION "${_hiprtc_root}/lib/libhiprtc.so"
  INTERFACE_INCLUDE_DIRECTORIES "${_hiprtc_root}/include"
  INTERFACE_COMPILE_DEFINITIONS "__HIP_PLATFORM_AMD__=1")
