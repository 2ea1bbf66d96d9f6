# Builds as much of each library in SOURCES as litegpu links, for scripts/tools/windows-libraries.
cmake_minimum_required(VERSION 3.25)
project(libraries C CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
foreach(option SPIRV_WERROR ENABLE_OPT ENABLE_HLSL ENABLE_SPVREMAPPER ENABLE_GLSLANG_BINARIES BUILD_EXTERNAL)
  set(${option} OFF)
endforeach()
set(SPIRV_SKIP_EXECUTABLES ON)
set(SPIRV-Headers_SOURCE_DIR ${SOURCES}/spirv-headers)

set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_INSTALL_PREFIX}/glslang/lib)
add_subdirectory(${SOURCES}/spirv-tools spirv-tools)
add_subdirectory(${SOURCES}/glslang glslang)
# Their headers are most of the time.
target_precompile_headers(SPIRV-Tools-opt PRIVATE ${SOURCES}/spirv-tools/source/opt/pch_source_opt.h)
target_precompile_headers(SPIRV-Tools-static PRIVATE ${SOURCES}/spirv-tools/source/pch_source.h)

set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_INSTALL_PREFIX}/lib)
add_library(xxhash STATIC ${SOURCES}/xxhash/xxhash.c)

add_custom_target(libraries)
add_dependencies(libraries glslang glslang-default-resource-limits SPIRV-Tools-opt xxhash)
