cmake_minimum_required(VERSION 3.21)
file(STRINGS pyproject.toml version_line REGEX "^version = " LIMIT_COUNT 1)
string(REGEX REPLACE "^version = \"(.*)\"" "\\1" full_version "${version_line}")
string(REGEX MATCH "^[0-9]+(\\.[0-9]+)*" numeric_version "${full_version}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS pyproject.toml)
project(bitmill VERSION ${numeric_version} LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# Most files take longer to read their headers than to compile, so several are compiled as one.
# Names in unnamed namespaces must therefore differ within a target.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile several source files at a time")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16 CACHE STRING "How many")

find_package(Threads REQUIRED)

include(cmake/systems.cmake)

# The engine knows nothing of Python.
file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS native/core/*.cpp native/corpus/*.cpp
     native/forest/*.cpp native/tokenizer/*.cpp native/training/*.cpp)
set(kernel_sources ${engine_sources})
list(FILTER kernel_sources INCLUDE REGEX "\\.simd\\.cpp$")
list(FILTER engine_sources EXCLUDE REGEX "\\.simd\\.cpp$")
add_library(engine STATIC ${engine_sources})
target_include_directories(engine PUBLIC native)
target_compile_options(engine PRIVATE ${warnings})
target_link_libraries(engine PUBLIC Threads::Threads)

# Each *.simd.cpp is compiled once for each instruction set: see native/core/simd/target.h.
set(instruction_sets portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  list(APPEND instruction_sets avx2 avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
  list(APPEND instruction_sets neon)
endif()
set(kernel_objects)
foreach(set IN LISTS instruction_sets)
  string(TOUPPER ${set} SET)
  add_library(set_${set} INTERFACE)
  target_include_directories(set_${set} INTERFACE native)
  target_compile_definitions(set_${set} INTERFACE BITMILL_ISA=${set} BITMILL_ISA_${SET})
  add_library(kernels_${set} OBJECT ${kernel_sources})
  target_compile_options(kernels_${set} PRIVATE ${warnings})
  target_link_libraries(kernels_${set} PRIVATE set_${set})
  target_compile_definitions(engine PUBLIC BITMILL_HAS_${SET})
  list(APPEND kernel_objects $<TARGET_OBJECTS:kernels_${set}>)
endforeach()
target_sources(engine PRIVATE ${kernel_objects})

if(SKBUILD)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(nanobind CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS native/python/*.cpp)
  if(CMAKE_CXX_FLAGS_RELEASE MATCHES "-O3")
    set(at_most_o2 -O2)
  endif()
  nanobind_add_module(_native FREE_THREADED NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS
                      ${binding_sources})
  # The inner loops are in the engine. In the bindings, -O3 only takes longer to compile.
  target_compile_options(_native PRIVATE ${warnings} $<$<CONFIG:Release>:${at_most_o2}>)
  get_target_property(nanobind_library _native LINK_LIBRARIES)  # its name depends on the Python
  list(FILTER nanobind_library INCLUDE REGEX "^nanobind")
  target_compile_options(${nanobind_library} PRIVATE $<$<CONFIG:Release>:${at_most_o2}>)
  target_link_libraries(_native PRIVATE engine)
  install(TARGETS _native LIBRARY DESTINATION bitmill)
else()
  include(cmake/library.cmake)
  add_subdirectory(tests/native)
endif()
