# The OpenCL and Vulkan loaders are opened at run time, so only their headers
# are needed here. scripts/setup installs all of this on Debian.
find_package(Threads REQUIRED)
include(cmake/glslang.cmake)
find_library(XXHASH_LIBRARY NAMES libxxhash.a xxhash REQUIRED)
foreach(header CL/cl.h absl/status/status.h flatbuffers/flexbuffers.h fp16.h nlohmann/json.hpp protozero/pbf_reader.hpp)
  string(MAKE_C_IDENTIFIER "LITEGPU_${header}" variable)
  find_path(${variable} ${header} REQUIRED)
  list(APPEND header_folders ${${variable}})
endforeach()

set(LITEGPU_STATIC_ABSEIL "" CACHE PATH "What scripts/tools/static-abseil made, to link in place of the system's")
set(abseil absl::status absl::statusor absl::strings absl::str_format absl::inlined_vector absl::cleanup)
if(LITEGPU_STATIC_ABSEIL)
  file(GLOB archives ${LITEGPU_STATIC_ABSEIL}/*.a)
  # Debian's Abseil is C++14, which defines the constants that our C++20 has inline once more.
  set(abseil "$<LINK_GROUP:RESCAN,${archives}>" -Wl,--allow-multiple-definition)
else()
  find_package(absl REQUIRED)
endif()

add_library(litegpu_dependencies INTERFACE)
target_include_directories(litegpu_dependencies SYSTEM INTERFACE ${header_folders})
# FlexBuffers then needs only its headers. The locale matters only for numbers stored as text.
target_compile_definitions(litegpu_dependencies INTERFACE FLATBUFFERS_LOCALE_INDEPENDENT=0)
target_link_libraries(litegpu_dependencies INTERFACE
  ${abseil} litegpu_glslang ${XXHASH_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})
