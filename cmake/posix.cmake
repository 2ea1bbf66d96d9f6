target_sources(litegpu_core PRIVATE common/os/posix.cc common/os/posix_process.cc)

set(litegpu_exports LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map LINKER:--as-needed LINKER:-z,nodelete)
target_link_options(litegpu PRIVATE ${litegpu_exports})

target_link_libraries(LiteRtGpuAccelerator PRIVATE litegpu)
target_link_options(LiteRtGpuAccelerator PRIVATE LINKER:--no-as-needed)
set_target_properties(LiteRtGpuAccelerator PROPERTIES INSTALL_RPATH $ORIGIN)
