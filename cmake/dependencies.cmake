# The OpenCL and Vulkan loaders are opened at run time, so only their headers
# are needed here. scripts/setup installs all of this on Debian.
find_package(Threads REQUIRED)
find_package(absl REQUIRED)
include(cmake/glslang.cmake)
find_library(FLATBUFFERS_LIBRARY flatbuffers REQUIRED)
find_library(XXHASH_LIBRARY NAMES libxxhash.a xxhash REQUIRED)
foreach(header CL/cl.h fp16.h nlohmann/json.hpp protozero/pbf_reader.hpp)
  string(MAKE_C_IDENTIFIER "LITEGPU_${header}" variable)
  find_path(${variable} ${header} REQUIRED)
  list(APPEND header_folders ${${variable}})
endforeach()

add_library(litegpu_dependencies INTERFACE)
target_include_directories(litegpu_dependencies SYSTEM INTERFACE ${header_folders})
target_link_libraries(litegpu_dependencies INTERFACE
  absl::status absl::statusor absl::strings absl::str_format absl::inlined_vector absl::cleanup
  litegpu_glslang ${FLATBUFFERS_LIBRARY} ${XXHASH_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})
