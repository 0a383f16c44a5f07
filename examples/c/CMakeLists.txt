cmake_minimum_required(VERSION 3.21)
project(both LANGUAGES C)

find_package(bitmill 0.1 REQUIRED)

add_executable(both both.c)
target_link_libraries(both PRIVATE bitmill::bitmill)

add_executable(both_static both.c)
target_link_libraries(both_static PRIVATE bitmill::static)
