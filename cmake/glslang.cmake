# Defines litegpu_glslang, the GLSL compiler with the Vulkan headers, and litegpu_private_libraries,
# the files that must be installed with whatever links to it.

set(tools_cache $ENV{HOME}/.cache)
if(NOT "$ENV{XDG_CACHE_HOME}" STREQUAL "")
  set(tools_cache $ENV{XDG_CACHE_HOME})
endif()
set(LITEGPU_GLSLANG ${tools_cache}/litegpu-tools/glslang CACHE PATH
    "What scripts/tools/glslang made. Where it is empty or absent, the system's glslang is used")

add_library(litegpu_glslang INTERFACE)
# A glob, so that the build is configured again when the folder appears or goes.
if(LITEGPU_GLSLANG AND NOT CMAKE_CROSSCOMPILING)
  file(GLOB private_glslang CONFIGURE_DEPENDS ${LITEGPU_GLSLANG}/ready)
endif()
if(private_glslang)
  file(GLOB litegpu_private_libraries ${LITEGPU_GLSLANG}/lib/*.so)
  target_include_directories(litegpu_glslang SYSTEM INTERFACE ${LITEGPU_GLSLANG}/include)
  target_link_libraries(litegpu_glslang INTERFACE ${litegpu_private_libraries})
  # With LINKER:, clang would read the file as options of its own.
  target_link_options(litegpu_glslang INTERFACE -Wl,@${LITEGPU_GLSLANG}/linker-options)
  return()
endif()

find_package(SPIRV-Tools REQUIRED)
# Debian's glslang links to this name, which its SPIRV-Tools does not define.
if(NOT TARGET SPIRV-Tools)
  add_library(SPIRV-Tools ALIAS SPIRV-Tools-static)
endif()
find_package(SPIRV-Tools-opt REQUIRED)
find_package(SPIRV-Tools-link REQUIRED)
find_package(glslang REQUIRED)
find_path(VULKAN_HEADERS vulkan/vulkan_core.h REQUIRED)
target_include_directories(litegpu_glslang SYSTEM INTERFACE ${VULKAN_HEADERS})
target_link_libraries(litegpu_glslang INTERFACE
  glslang::SPIRV glslang::glslang glslang::glslang-default-resource-limits SPIRV-Tools-opt)
