# Defines litegpu_glslang, the GLSL compiler with the Vulkan headers.

set(tools_cache $ENV{HOME}/.cache)
if(NOT "$ENV{XDG_CACHE_HOME}" STREQUAL "")
  set(tools_cache $ENV{XDG_CACHE_HOME})
endif()
set(tools_glslang ${tools_cache}/litegpu-tools/static-glslang)
if(CMAKE_CROSSCOMPILING)
  set(tools_glslang "")
endif()
set(LITEGPU_STATIC_GLSLANG ${tools_glslang} CACHE PATH
    "What scripts/tools/static-glslang made. Where it is empty or absent, the system's glslang is used")

add_library(litegpu_glslang INTERFACE)
# A glob, so that the build is configured again when the folder appears or goes.
if(LITEGPU_STATIC_GLSLANG)
  file(GLOB glslang_archives CONFIGURE_DEPENDS ${LITEGPU_STATIC_GLSLANG}/lib/*.a)
endif()
if(glslang_archives)
  target_include_directories(litegpu_glslang SYSTEM INTERFACE ${LITEGPU_STATIC_GLSLANG}/include)
  target_link_libraries(litegpu_glslang INTERFACE "$<LINK_GROUP:RESCAN,${glslang_archives}>")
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
