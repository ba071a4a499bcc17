// What the benches need to tell the host's execution spaces from a GPU's.
#pragma once
#include <Kokkos_Core.hpp>

template <class Space>
using IfHost = std::enable_if_t<Kokkos::SpaceAccessibility<Space, Kokkos::HostSpace>::accessible>;

// Memory that a kernel writes and the host reads, with no call between that could wait for the kernel.
template <class Space>
struct Visible {
  using type = Kokkos::HostSpace;
};
#ifdef KOKKOS_ENABLE_CUDA
template <>
struct Visible<Kokkos::Cuda> {
  using type = Kokkos::CudaHostPinnedSpace;
};
#endif
