# The header, both libraries, and what CMake and pkg-config need to find them. An installed folder
# may be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# What a C linker lacks for the static library: the C++ runtime, and threads.
set(runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(REMOVE_ITEM runtime ${CMAKE_C_IMPLICIT_LINK_LIBRARIES} gcc gcc_s)
list(REMOVE_DUPLICATES runtime)
list(TRANSFORM runtime PREPEND -l REGEX "^[^-/][^/]*$")
list(APPEND runtime ${CMAKE_THREAD_LIBS_INIT})
foreach(flag IN LISTS runtime)
  target_link_libraries(bitmill INTERFACE $<INSTALL_INTERFACE:${flag}>)
endforeach()

install(FILES include/bitmill.h TYPE INCLUDE)
install(FILES LICENSE NOTICE TYPE DOC)
install(TARGETS bitmill bitmill_shared EXPORT bitmill
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/bitmill)
install(EXPORT bitmill NAMESPACE bitmill:: FILE bitmill-targets.cmake DESTINATION ${package})
write_basic_package_version_file(bitmill-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/bitmill-config.cmake ${PROJECT_BINARY_DIR}/bitmill-config-version.cmake
        DESTINATION ${package})

file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN runtime " " runtime)
configure_file(cmake/bitmill.pc.in bitmill.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/bitmill.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
