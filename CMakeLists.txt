cmake_minimum_required(VERSION 3.20)
project(bitmill LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

set(warnings -Wall -Wextra)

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
  list(APPEND instruction_sets avx2)
endif()
foreach(set IN LISTS instruction_sets)
  string(TOUPPER ${set} SET)
  add_library(kernels_${set} OBJECT ${kernel_sources})
  target_include_directories(kernels_${set} PRIVATE native)
  target_compile_options(kernels_${set} PRIVATE ${warnings})
  target_compile_definitions(kernels_${set} PRIVATE BITMILL_ISA=${set} BITMILL_ISA_${SET})
  target_compile_definitions(engine PUBLIC BITMILL_HAS_${SET})
  target_sources(engine PRIVATE $<TARGET_OBJECTS:kernels_${set}>)
endforeach()

file(GLOB binding_sources CONFIGURE_DEPENDS native/python/*.cpp)
nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS ${binding_sources})
target_compile_options(_native PRIVATE ${warnings})
target_link_libraries(_native PRIVATE engine)
install(TARGETS _native LIBRARY DESTINATION bitmill)
