// Times cases with the user's Kokkos, as `process.py` asks for them. Usage: program READ_FD WRITE_FD
// The build writes families.inc, which includes each family's benches and lists their OPENERS.
#include <memory>

#include "families.inc"

template <class Space>
Bench* open_on(Channel& channel) {
  const std::string kind = channel.word();
  for (const auto open : std::vector<Bench* (*)(const std::string&, Channel&)>{OPENERS}) {
    if (Bench* bench = open(kind, channel)) return bench;
  }
  throw std::runtime_error("no bench for " + kind);
}

struct SpaceEntry {
  int64_t concurrency;
  Bench* (*open)(Channel&);
};

template <class Space>
SpaceEntry entry() {
  return {Space().concurrency(), open_on<Space>};
}

// In the order of `Installation.spaces`.
std::vector<SpaceEntry> spaces() {
  return {
#ifdef KOKKOS_ENABLE_SERIAL
      entry<Kokkos::Serial>(),
#endif
#ifdef KOKKOS_ENABLE_OPENMP
      entry<Kokkos::OpenMP>(),
#endif
#ifdef KOKKOS_ENABLE_THREADS
      entry<Kokkos::Threads>(),
#endif
#ifdef KOKKOS_ENABLE_CUDA
      entry<Kokkos::Cuda>(),
#endif
  };
}

int main(int argc, char** argv) {
  Channel channel{fdopen(atoi(argv[1]), "rb"), fdopen(atoi(argv[2]), "wb")};
  Kokkos::ScopeGuard kokkos(argc, argv);
  const std::vector<SpaceEntry> all = spaces();
  for (const SpaceEntry& space : all) channel.reply({space.concurrency});

  std::unique_ptr<Bench> bench;
  for (std::string command; (command = channel.word()) != "quit";) {
    if (command == "open") {
      const SpaceEntry& space = all.at(channel.number());
      case_label() = channel.word();
      bench.reset(space.open(channel));
    } else if (command == "time") {
      bench->time(channel);
    } else {
      bench.reset();
      channel.reply({0});
    }
  }
}
