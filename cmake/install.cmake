if(SKBUILD)
  install(TARGETS litegpu LiteRtGpuAccelerator litegpu-conformance DESTINATION litegpu)
  return()
endif()

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
install(TARGETS litegpu EXPORT litegpu)
install(TARGETS litegpu-conformance)
install(TARGETS LiteRtGpuAccelerator DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(DIRECTORY include/litegpu TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/litegpu)
install(EXPORT litegpu NAMESPACE litegpu:: FILE litegpu-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(litegpu-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/litegpu-config-version.cmake DESTINATION ${package_folder})

# Relative to the file itself, so that `cmake --install --prefix` works.
file(RELATIVE_PATH headers_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/litegpu.pc.in litegpu.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/litegpu.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
