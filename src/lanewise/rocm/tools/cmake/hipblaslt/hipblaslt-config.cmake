# find_package(hipblaslt): roc::hipblaslt.

if(TARGET roc::hipblaslt)
  return()
endif()

include("${CMAKE_CURRENT_LIST_DIR}/../hip/hip-config.cmake")

add_library(roc::hipblaslt SHARED IMPORTED)
set_target_properties(roc::hipblaslt PROPERTIES
  IMPORTED_LOCATION "${HIP_ROOT_DIR}/lib/libhipblaslt.so"
  INTERFACE_LINK_LIBRARIES hip::host)

set(hipblaslt_INCLUDE_DIRS "${HIP_ROOT_DIR}/include")
set(hipblaslt_LIBRARIES roc::hipblaslt)
