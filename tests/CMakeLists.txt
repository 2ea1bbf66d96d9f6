if(LITEGPU_SANITIZE MATCHES fuzzer)
  add_executable(fuzz_parsers fuzz/fuzz_parsers.cc)
  target_link_libraries(fuzz_parsers PRIVATE litegpu_core)
  target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
endif()

if(NOT LITEGPU_TESTS)
  return()
endif()
find_package(GTest REQUIRED)
find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)

# These need no driver.
file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cc)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE conformance GTest::gmock_main ${RAPIDCHECK_LIBRARY})
target_compile_definitions(unit_tests PRIVATE LITEGPU_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
litegpu_unite_folders(unit_tests)

file(GLOB driver_sources CONFIGURE_DEPENDS driver/*.cc)
add_executable(driver_tests ${driver_sources} support/test_host.cc)
target_link_libraries(driver_tests PRIVATE litegpu_api litegpu_core GTest::gmock_main)

add_executable(op_table support/op_table.cc)
target_link_libraries(op_table PRIVATE conformance)

add_library(reference_plugin MODULE support/reference_plugin.cc)
add_library(faulty_plugin MODULE support/fault_injection.cc)
target_link_libraries(faulty_plugin PRIVATE litegpu_api)
add_library(broken_plugin MODULE support/broken_driver.cc driver/mock_driver.cc)
target_link_libraries(broken_plugin PRIVATE litegpu_api)
foreach(plugin reference_plugin faulty_plugin broken_plugin)
  target_link_libraries(${plugin} PRIVATE litegpu_core)
  target_link_options(${plugin} PRIVATE ${litegpu_exports})
endforeach()

# These present a software driver as a GPU.
foreach(api opencl vulkan)
  add_library(${api}_gpu_layer MODULE support/${api}_gpu_layer.cc)
  target_include_directories(${api}_gpu_layer PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_options(${api}_gpu_layer PRIVATE LINKER:-z,nodelete)
endforeach()
configure_file(support/vulkan_gpu_layer.json layers/vulkan_gpu_layer.json COPYONLY)
