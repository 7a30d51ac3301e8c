// How ranks find each other.
#include "support/support.hpp"

namespace hjb::test {
namespace {

class Launcher : public ::testing::Test {
 protected:
  void SetUp() override {
    if (scratch.shell("hjb info | grep '^mpi.*start hjb' && mpirun --version | grep 'Open MPI'").status != 0)
      GTEST_SKIP() << "Open MPI is not installed";
  }

  const Scratch scratch;
  const std::string mpirun =
      "mpirun --allow-run-as-root --oversubscribe --mca btl self,vader --mca oob_tcp_if_include lo -n 2 ";
  const std::string job = " hjb bench --backend cpu --samples 1e3";
};

TEST_F(Launcher, IsRecognisedByPmixAlone) {
  EXPECT_THAT(scratch.shell(mpirun + "env -u OMPI_COMM_WORLD_SIZE" + job).out, HasSubstr("2 ranks"));
}

TEST_F(Launcher, MustStartRanksThatFindEachOther) {
  const Outcome outcome = scratch.shell(mpirun + "env OMPI_COMM_WORLD_SIZE=3" + job);
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("the launcher started 3 ranks, but MPI finds 2"));
}

}  // namespace
}  // namespace hjb::test
