// Generated source through NVRTC, which needs no GPU, and the cache of what it makes.
#include "compiler.hpp"

#include <atomic>
#include <random>
#include <thread>

#include "compile_queue.hpp"
#include "programs.hpp"
#include "source.hpp"
#include "support/support.hpp"

namespace hjb::test {
namespace {

using namespace gpu;
using ::testing::StartsWith;
namespace fs = std::filesystem;

const std::string kCubinMark = "\177ELF";

std::string small_source() { return rows_source(wave_program(3), InputKind::drawn).text; }

Path only_file(const Path& folder) {
  const std::vector<Path> files(fs::directory_iterator(folder), {});
  EXPECT_EQ(files.size(), 1);
  return files.at(0);
}

TEST(KernelSource, DependsOnStructureAlone) {
  const KernelSource one = rows_source(wave_program(9, 0.37), InputKind::stored);
  const KernelSource other = rows_source(wave_program(9, 0.41), InputKind::stored);
  EXPECT_EQ(one.text, other.text);
  EXPECT_THAT(other.values(Vector{{5.0}}), ::testing::IsSupersetOf({0.41, 5.0}));
}

// Two fits of one model: other weights, and the terms of each sum in another order.
TEST(KernelSource, DoesNotDependOnTheOrderOfTerms) {
  const auto source = [](unsigned seed, int states) {
    Graph graph;
    const Exprs x = graph.inputs(states);
    std::vector<std::pair<int, int>> terms;
    for (int i = 0; i < states; ++i)
      for (int j = 0; j <= i; ++j) terms.emplace_back(i, j);
    std::mt19937 engine(seed);
    Exprs next = x;
    for (Expr& entry : next) {
      std::ranges::shuffle(terms, engine);
      for (const auto& [i, j] : terms) entry += 1e-9 * engine() * (x[i] * apply(Op::sin, x[j]));
    }
    next.emplace_back(0);
    return forward_source({graph.compile(next)}).text;
  };
  EXPECT_EQ(source(1, 4), source(2, 4));
  EXPECT_TRUE(source(1, 20) == source(2, 20));
  EXPECT_THAT(source(1, 20), HasSubstr("add_product<")) << "a wide model's products are loops";
}

TEST(Nvrtc, GivesUpAKernelThatIsNoLongerWanted) {
  std::shared_future<std::string> image;
  {
    CompileQueue queue(Compiler(90, Cache({})));
    image = queue.add(rows_source(long_program(), InputKind::stored).text);
  }
  EXPECT_THROW(image.get(), MachineError);
}

TEST(Nvrtc, CompilesALongProgramWithMoreValuesThanConstantMemoryHolds) {
  const KernelSource source = rows_source(long_program(), InputKind::stored);
  ASSERT_GT(source.numbers.width() * sizeof(double), 65'536);
  EXPECT_THAT(Compiler(90, Cache({})).compile(source.text), StartsWith(kCubinMark));
}

TEST(Nvrtc, MakesPtxForACardNewerThanItself) {
  EXPECT_THAT(Compiler(990, Cache({})).compile(small_source()), HasSubstr(".entry write_rows"));
}

TEST(Nvrtc, ShowsItsLog) {
  EXPECT_THAT([] { Compiler(90, Cache({})).compile("double values = misspelt;"); },
              fails_with<MachineError>("misspelt"));
}

TEST(KernelCache, SparesASecondCompileForTheSameCardOnly) {
  const Scratch scratch;
  const Cache cache(scratch / "new/folder");
  const std::string cubin = Compiler(90, cache).compile(small_source());
  const Path entry = only_file(scratch / "new/folder");
  const auto long_ago = fs::last_write_time(entry) - std::chrono::hours(1);
  fs::last_write_time(entry, long_ago);
  EXPECT_EQ(Compiler(90, cache).compile(small_source()), cubin);
  EXPECT_TRUE(fs::last_write_time(entry) == long_ago);
  EXPECT_NE(Compiler(80, cache).compile(small_source()), cubin);
}

TEST(KernelCache, IgnoresAndReplacesADamagedEntry) {
  const Scratch scratch;
  const Cache cache(scratch / "");
  cache.keep("key", "value");
  const Path name = only_file(scratch / "").filename();
  const std::string whole = scratch.read(name);
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] ^= 1;
    for (const std::string& damaged : {flipped, whole.substr(0, at), whole + whole[at]}) {
      scratch.write(name, damaged);
      EXPECT_FALSE(cache.find("key")) << damaged;
    }
  }
  cache.keep("key", "value");
  EXPECT_EQ(cache.find("key"), "value");
}

TEST(KernelCache, DoesNoHarmWhereItCannotWrite) {
  const Scratch scratch;
  const Cache cache(scratch.write("file", "") / "folder");
  EXPECT_FALSE(cache.keep("key", "value"));
  EXPECT_THAT(Compiler(90, cache).compile(small_source()), StartsWith(kCubinMark));
}

TEST(KernelCache, StaysWholeWhileOthersWrite) {
  const Scratch scratch;
  const Cache cache(scratch / "");
  const std::string first(100'000, 'a'), second(50'000, 'b');
  cache.keep("key", first);
  std::atomic<int> faults = 0;
  const auto use = [&](const std::string& value) {
    for (int round = 0; round < 20; ++round) {
      const bool kept = cache.keep("key", value);
      const std::optional<std::string> found = cache.find("key");
      faults += !kept || (found != first && found != second);
    }
  };
  std::thread other(use, first);
  use(second);
  other.join();
  EXPECT_EQ(faults, 0);
  only_file(scratch / "");
}

TEST(KernelCache, LivesWhereTheEnvironmentSays) {
  setenv("XDG_CACHE_HOME", "/xdg", 1);
  setenv("HJB_CACHE_DIR", "/own", 1);
  EXPECT_EQ(default_cache_folder(), "/own/");
  setenv("HJB_CACHE_DIR", "", 1);
  EXPECT_EQ(default_cache_folder(), "/xdg/hjb");
  unsetenv("XDG_CACHE_HOME");
}

}  // namespace
}  // namespace hjb::test
