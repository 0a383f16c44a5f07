# What each system and compiler needs: see docs/systems.md. This sets `warnings` for the targets.

if(NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  message(FATAL_ERROR "bitmill needs a 64-bit system.")
endif()

# A fused multiply and add would round otherwise than the references do.
if(MSVC)
  # Before 19, clang-cl declares only the intrinsics that the command line enables.
  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 19)
    message(FATAL_ERROR "With Visual Studio, bitmill needs clang-cl 19 or later. Install the "
                        "component 'C++ Clang tools for Windows', and give CMake -T ClangCL.")
  endif()
  add_compile_options(/clang:-ffp-contract=off)
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS)
  set(warnings /W4)  # its -Wall means every warning there is
else()
  add_compile_options(-ffp-contract=off)
  set(warnings -Wall -Wextra)
endif()
if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
  # Kernels join conditions without branching, and libstdc++ 12 deprecates what its own sort uses.
  list(APPEND warnings -Wno-bitwise-instead-of-logical -Wno-deprecated-declarations)
endif()

if(WIN32)
  # windows.h defines `min`, `far` and other plain words, which must not reach other files.
  add_compile_definitions(NOMINMAX WIN32_LEAN_AND_MEAN)
  set_source_files_properties(native/core/system.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
elseif(NOT APPLE)
  # Idle helper threads wait in the library's code, so dlclose must not take it away. Apple's loader
  # keeps any library with thread-local data, and for Windows see native/core/system.cpp.
  string(APPEND CMAKE_SHARED_LINKER_FLAGS " -Wl,-z,nodelete")
endif()

if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC spills vectors with aligned moves to a stack that it does not align (its bug 54412).
  add_compile_options(-Wa,-muse-unaligned-vector-move)
endif()

# Apple's builds name their processor apart from the system's, and iOS leaves the system's empty.
if(APPLE AND CMAKE_OSX_ARCHITECTURES)
  set(CMAKE_SYSTEM_PROCESSOR ${CMAKE_OSX_ARCHITECTURES})
endif()
