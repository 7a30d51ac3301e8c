// Finding and opening plugins.
#include "hjb/backend/plugin.hpp"

#include "support/support.hpp"

namespace hjb::test {
namespace {

TEST(Plugin, SaysThatItWasNotBuilt) {
  const std::string folder = std::filesystem::canonical(HJB_PROGRAM).parent_path();
  EXPECT_THAT([] { open_plugin("absent", "entry"); }, fails_with<MachineError>("built without its absent plugin"));
  EXPECT_THAT([] { open_plugin("absent", "entry"); }, fails_with<MachineError>("no libhjb_absent.so in " + folder));
}

#ifdef HJB_CXX  // the CUDA plugin is built

TEST(Plugin, OpensWithNoGpuAndNamesAMissingEntry) {
  EXPECT_NE(open_plugin("cuda", "hjb_make_cuda_backend"), nullptr);
  EXPECT_THAT([] { open_plugin("cuda", "misspelt"); }, fails_with<MachineError>("misspelt"));
}

#endif

}  // namespace
}  // namespace hjb::test
