# A program with a regression to find: configure it once with -DCOUNT=long, and once with -DCOUNT=double.
cmake_minimum_required(VERSION 3.16)
project(tally CXX)
set(COUNT long CACHE STRING "The type of the shared counter")
find_package(OpenMP REQUIRED)

add_executable(tally tally.cpp)
target_compile_definitions(tally PRIVATE COUNT=${COUNT})
target_compile_options(tally PRIVATE -O2 -g)
target_link_libraries(tally PRIVATE OpenMP::OpenMP_CXX)
