target_sources(litegpu_core PRIVATE common/os/windows.cc common/os/windows_process.cc)
# For Abseil.
target_link_libraries(litegpu_core PUBLIC dbghelp)

# What exports.map names. The list has no patterns here, so it is read from the header.
file(READ include/litegpu/litegpu.h header)
string(REGEX MATCHALL "litegpu_[a-z_]+\\(" functions "${header}")
list(TRANSFORM functions REPLACE "\\(" "")
list(REMOVE_DUPLICATES functions)
list(JOIN functions "\n" functions)
file(CONFIGURE OUTPUT litegpu.def CONTENT [[EXPORTS
${functions}
tflite_plugin_create_delegate
tflite_plugin_destroy_delegate
LiteRtAcceleratorImpl DATA
]])
target_sources(litegpu PRIVATE ${PROJECT_BINARY_DIR}/litegpu.def)

# Only an import makes Windows look for the library beside this one; a forwarder does not.
file(CONFIGURE OUTPUT accelerator.def CONTENT "EXPORTS\nLiteRtAcceleratorImpl = liblitegpu.LiteRtAcceleratorImpl DATA\n")
target_sources(LiteRtGpuAccelerator PRIVATE ${PROJECT_BINARY_DIR}/accelerator.def)
target_link_libraries(LiteRtGpuAccelerator PRIVATE litegpu)
target_link_options(LiteRtGpuAccelerator PRIVATE LINKER:--undefined=litegpu_version)
