cmake_minimum_required(VERSION 3.25)
file(STRINGS include/litegpu/litegpu.h version_line REGEX "^#define LITEGPU_VERSION ")
string(REGEX MATCH "[0-9]+[.0-9]*" version "${version_line}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/litegpu/litegpu.h)
project(litegpu VERSION ${version} LANGUAGES C CXX)

option(LITEGPU_TESTS "Build the unit tests and test helpers" OFF)
option(LITEGPU_WERROR "Treat warnings as errors" OFF)
set(LITEGPU_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/dependencies.cmake)

# No contraction: resize coordinates must round as the host's do on every CPU.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off
                    $<$<BOOL:${UNIX}>:-fno-semantic-interposition> $<$<BOOL:${LITEGPU_WERROR}>:-Werror>)
if(LITEGPU_SANITIZE)
  add_compile_options(-fsanitize=${LITEGPU_SANITIZE} -fno-sanitize=vptr -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${LITEGPU_SANITIZE})
endif()

# Makes `output`, in which `function` gives the files that match the patterns.
function(litegpu_embed output function)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  file(GLOB_RECURSE paths CONFIGURE_DEPENDS ${ARGN})
  file(GLOB_RECURSE files RELATIVE ${PROJECT_SOURCE_DIR} ${ARGN})
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} "-DFILES=${files}" -DFUNCTION=${function}
            -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/${output} -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    DEPENDS ${paths} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    VERBATIM)
endfunction()
litegpu_embed(embedded.cc EmbeddedFiles shaders/* data/*.json)

# Compiles each folder of the target as one unit, since headers are most of a file's time.
function(litegpu_unite_folders target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(ABSOLUTE_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# Everything but the exported functions, for the library and the tests to share.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS common/*.cc cl/*.cc vulkan/*.cc delegate/*.cc)
list(FILTER core_sources EXCLUDE REGEX "/c_api\\.cc$|/common/os/")
add_library(litegpu_core STATIC ${core_sources} ${PROJECT_BINARY_DIR}/embedded.cc)
target_include_directories(litegpu_core PUBLIC ${PROJECT_SOURCE_DIR} include)
target_link_libraries(litegpu_core PUBLIC litegpu_dependencies)
litegpu_unite_folders(litegpu_core)
# The fault-injection test links its own in place of this file.
set_source_files_properties(common/device/shared_library.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_library(litegpu_api OBJECT delegate/c_api.cc)
target_link_libraries(litegpu_api PRIVATE litegpu_core)
add_library(litegpu SHARED)
target_link_libraries(litegpu PRIVATE litegpu_api litegpu_core)
target_include_directories(litegpu INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                             $<INSTALL_INTERFACE:include>)

# CompiledModel loads a library of this name, and finds the accelerator in the one that it needs.
file(CONFIGURE OUTPUT accelerator.c CONTENT "typedef int empty;\n")
add_library(LiteRtGpuAccelerator MODULE ${PROJECT_BINARY_DIR}/accelerator.c)

if(WIN32)
  include(cmake/windows.cmake)
else()
  include(cmake/posix.cmake)
endif()

add_subdirectory(conformance)
add_subdirectory(tests)
if(LITEGPU_TESTS)
  add_subdirectory(bench/compilers)
  add_subdirectory(bench/overhead)
endif()
include(cmake/install.cmake)
