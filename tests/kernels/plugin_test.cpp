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

TEST(Plugin, IsFoundFromAnInstalledProgramThroughALink) {
  const Scratch scratch;
  const Outcome info = scratch.shell(
      "built=$(command -v hjb) && mkdir -p usr/bin usr/lib/hjb && cp \"$built\" usr/bin && ln -s usr/bin/hjb link && "
      "cp \"${built%/*}/libhjb_cuda.so\" usr/lib/hjb && CUDA_VISIBLE_DEVICES= ./link info");
  EXPECT_THAT(info.out, HasSubstr("NVIDIA driver"));
}

TEST(Plugin, NamesALibraryThatIsMissing) {
  const Scratch scratch;
  const Outcome solve =
      scratch.shell("cp \"$(command -v hjb)\" . && '" HJB_CXX "' -shared -x c++ /dev/null -o libgone.so && '" HJB_CXX
                    "' -shared -Wl,--no-as-needed -L. -lgone -o libhjb_cuda.so && rm libgone.so && "
                    "./hjb solve \"$DATA/rtac.toml\" --backend cuda -o policy.json");
  EXPECT_EQ(solve.status, 1);
  EXPECT_THAT(solve.err, HasSubstr("cannot load the cuda plugin: libgone.so"));
  EXPECT_FALSE(std::filesystem::exists(scratch / "policy.json"));
}

#endif

}  // namespace
}  // namespace hjb::test
