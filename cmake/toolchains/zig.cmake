# For any target of zig, such as -DZIG_TARGET=aarch64-macos.13.3 or x86_64-linux-musl.
# -DZIG_PYTHON names a Python that has the package ziglang.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ZIG_TARGET ZIG_PYTHON)
string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR ${ZIG_TARGET})
if(ZIG_TARGET MATCHES macos)
  set(CMAKE_SYSTEM_NAME Darwin)
  set(CMAKE_INSTALL_NAME_TOOL true)  # there is none, and nothing is installed from here
else()
  set(CMAKE_SYSTEM_NAME Linux)
endif()

execute_process(COMMAND ${ZIG_PYTHON} -c "import ziglang; print(ziglang.__path__[0], end='/zig')"
                OUTPUT_VARIABLE zig COMMAND_ERROR_IS_FATAL ANY)
set(CMAKE_C_COMPILER ${zig} cc -target ${ZIG_TARGET})
set(CMAKE_CXX_COMPILER ${zig} c++ -target ${ZIG_TARGET})
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
foreach(language C CXX)
  set(CMAKE_${language}_ARCHIVE_CREATE "\"${zig}\" ar qcs <TARGET> <OBJECTS>")
  set(CMAKE_${language}_ARCHIVE_APPEND "\"${zig}\" ar qs <TARGET> <OBJECTS>")
  set(CMAKE_${language}_ARCHIVE_FINISH "")
endforeach()
