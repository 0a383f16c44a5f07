# libbitmill runs saved images without Python. Both of its forms are made of the same objects.
enable_language(C)

file(GLOB library_sources CONFIGURE_DEPENDS native/saved/*.cpp native/c/*.cpp)
add_library(bitmill_objects OBJECT ${library_sources})
target_compile_definitions(bitmill_objects PRIVATE BITMILL_VERSION="${full_version}")
target_compile_options(bitmill_objects PRIVATE ${warnings})
target_include_directories(bitmill_objects PRIVATE include)
target_link_libraries(bitmill_objects PRIVATE engine)
set(objects $<TARGET_OBJECTS:bitmill_objects> $<TARGET_OBJECTS:engine> ${kernel_objects})

# Within a build, the static library also gives the C++ classes of native/saved.
add_library(bitmill STATIC ${objects})
add_library(bitmill::static ALIAS bitmill)
target_link_libraries(bitmill PUBLIC $<BUILD_INTERFACE:engine>)
set_target_properties(bitmill PROPERTIES EXPORT_NAME static PREFIX lib)

# The soname changes only if a program that was built with an earlier header would break.
add_library(bitmill_shared SHARED ${objects})
add_library(bitmill::bitmill ALIAS bitmill_shared)
target_link_libraries(bitmill_shared PRIVATE Threads::Threads)
set_target_properties(bitmill_shared PROPERTIES EXPORT_NAME bitmill OUTPUT_NAME bitmill
                      VERSION ${PROJECT_VERSION} SOVERSION 0)

foreach(library bitmill bitmill_shared)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  set_target_properties(${library} PROPERTIES LINKER_LANGUAGE CXX)
endforeach()

# Hidden visibility is not enough, since the standard library's templates declare their own.
set(header ${PROJECT_SOURCE_DIR}/include/bitmill.h)
if(WIN32)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(READ ${header} declarations)
  string(REGEX MATCHALL "\nBITMILL_API [^(]+" functions "${declarations}")
  list(TRANSFORM functions REPLACE ".*[ *\n]" "")
  list(JOIN functions "\n" functions)
  file(CONFIGURE OUTPUT bitmill.def CONTENT "EXPORTS\n${functions}\n")
  target_sources(bitmill_shared PRIVATE ${PROJECT_BINARY_DIR}/bitmill.def)
elseif(APPLE)
  file(CONFIGURE OUTPUT exports.txt CONTENT "_bitmill_*\n")
  target_link_options(bitmill_shared PRIVATE
                      LINKER:-exported_symbols_list,${PROJECT_BINARY_DIR}/exports.txt)
else()
  file(CONFIGURE OUTPUT exports.txt CONTENT "{ global: bitmill_*; local: *; };\n")
  target_link_options(bitmill_shared PRIVATE
                      LINKER:--version-script=${PROJECT_BINARY_DIR}/exports.txt)
endif()

add_executable(bitmill-driver native/driver/main.c)
set_target_properties(bitmill-driver PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(bitmill-driver PRIVATE ${warnings})
target_link_libraries(bitmill-driver PRIVATE bitmill)

option(BITMILL_INSTALL "Install libbitmill" ${PROJECT_IS_TOP_LEVEL})
if(BITMILL_INSTALL)
  include(cmake/install.cmake)
endif()
