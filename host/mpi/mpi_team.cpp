// The MPI plugin. MPI's default error handler ends the job on any failure, so no call here returns one.
#include <dlfcn.h>
#include <mpi.h>

#include "hjb/backend/team.hpp"

namespace hjb {
namespace {

/// Open MPI's components expect its symbols to be global, and a plugin's libraries are loaded as local.
void make_mpi_global() {
  Dl_info library;
  if (dladdr(reinterpret_cast<void*>(&MPI_Init_thread), &library) != 0)
    dlopen(library.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
}

class MpiTeam : public Team {
 public:
  MpiTeam() {
    make_mpi_global();
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm machine = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &local_rank);
    MPI_Comm_size(machine, &local_size);
    MPI_Comm_free(&machine);
  }

  void sum(std::span<double> values) override {
    MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }

  void finish() override {
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
  }

  void abort(int status) override { MPI_Abort(MPI_COMM_WORLD, status); }
};

}  // namespace
}  // namespace hjb

extern "C" hjb::Team* hjb_join_team() { return new hjb::MpiTeam; }
