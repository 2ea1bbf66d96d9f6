add_executable(to_spirv to_spirv.cc)
target_link_libraries(to_spirv PRIVATE litegpu_core)
