# Cross-builds for 64-bit Windows, with MinGW's headers and libraries from scripts/tools/mingw.
# Those link to UCRT, whose heap is the host's too. Debian 12's MinGW cannot.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
foreach(language C CXX)
  set(CMAKE_${language}_COMPILER_TARGET x86_64-w64-mingw32)
  # libstdc++ has GCC's kind of thread-local storage.
  set(CMAKE_${language}_FLAGS_INIT "-femulated-tls -ffunction-sections -fdata-sections")
endforeach()
set(CMAKE_C_COMPILER clang-19)
set(CMAKE_CXX_COMPILER clang++-19)
set(CMAKE_RC_COMPILER llvm-windres-19)
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-fuse-ld=lld-19 -static -pthread -Wl,--gc-sections")
endforeach()
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
