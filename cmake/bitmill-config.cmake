# Defines bitmill::bitmill, which is the shared library, and bitmill::static.
include("${CMAKE_CURRENT_LIST_DIR}/bitmill-targets.cmake")
