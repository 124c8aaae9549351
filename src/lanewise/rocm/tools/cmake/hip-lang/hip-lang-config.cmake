# CMake loads this for enable_language(HIP), and links every HIP target with the library that it names.

set(_CMAKE_HIP_DEVICE_RUNTIME_TARGET "hip-lang::device")
if(TARGET hip-lang::device)
  return()
endif()

get_filename_component(_hip_lang_root "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

add_library(hip-lang::amdhip64 SHARED IMPORTED)
set_target_properties(hip-lang::amdhip64 PROPERTIES
  IMPORTED_LOCATION "${_hip_lang_root}/lib/libamdhip64.so"
  INTERFACE_INCLUDE_DIRECTORIES "${_hip_lang_root}/include"
  INTERFACE_COMPILE_DEFINITIONS "__HIP_PLATFORM_AMD__=1")

add_library(hip-lang::host INTERFACE IMPORTED)
target_link_libraries(hip-lang::host INTERFACE hip-lang::amdhip64)

add_library(hip-lang::device INTERFACE IMPORTED)
target_link_libraries(hip-lang::device INTERFACE hip-lang::host)
target_link_options(hip-lang::device INTERFACE "$<$<LINK_LANGUAGE:HIP>:--hip-link>")
