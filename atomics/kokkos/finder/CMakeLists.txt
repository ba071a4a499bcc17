# Never built: configuring it makes CMake say how a program is compiled and linked against the Kokkos at ATOMICS_KOKKOS.
cmake_minimum_required(VERSION 3.16)
project(finder CXX)
set(CMAKE_CXX_EXTENSIONS OFF)
set(Kokkos_LAUNCH_COMPILER OFF)
find_package(Kokkos REQUIRED CONFIG PATHS "${ATOMICS_KOKKOS}" NO_DEFAULT_PATH)

if(Kokkos_CXX_STANDARD)
  set(CMAKE_CXX_STANDARD ${Kokkos_CXX_STANDARD})
endif()
# A Kokkos built as part of Trilinos keeps its flags and headers in variables and not in its target.
if(Kokkos_INCLUDE_DIRS)
  set_target_properties(Kokkos::kokkos PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${Kokkos_INCLUDE_DIRS}")
endif()
string(APPEND CMAKE_CXX_FLAGS " ${Kokkos_CXX_FLAGS}")
file(WRITE "${CMAKE_BINARY_DIR}/program.cpp" "int main() {}\n")
add_executable(program "${CMAKE_BINARY_DIR}/program.cpp")
target_link_libraries(program PRIVATE Kokkos::kokkos)

foreach(name Kokkos_VERSION Kokkos_DEVICES Kokkos_OPTIONS Kokkos_ARCH Kokkos_CXX_COMPILER Kokkos_CXX_COMPILER_ID
        CMAKE_CXX_COMPILER CMAKE_CXX_COMPILER_ID CUDAToolkit_BIN_DIR)
  file(APPEND "${CMAKE_BINARY_DIR}/facts.txt" "${name}=${${name}}\n")
endforeach()
