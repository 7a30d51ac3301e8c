// How the fused kernel covers a block.
#include "tiling.hpp"

#include <rapidcheck.h>

#include <map>
#include <set>

#include "programs.hpp"
#include "support/support.hpp"

namespace hjb::test {
namespace {

using namespace gpu;

int pick(int low, int high) { return *rc::gen::resize(100, rc::gen::inRange(low, high + 1)); }

TEST(Tiling, CoversEachWantedSquareOnceWithinTheCardsLimits) {
  EXPECT_PROPERTY([] {
    const int width = pick(1, 170), limit = pick(kTuring.shared_limit, kHopper.shared_limit);
    const Block block{pick(1, width), pick(0, width - 1)};
    const std::optional<Tiling> tiling = plan_tiling(width, block, limit);
    RC_ASSERT(tiling.has_value() || width > 96);
    if (!tiling) return;
    RC_ASSERT(tiling->shared_bytes <= limit && tiling->samples % 32 == 0 && tiling->samples <= tiling->threads);
    std::map<std::pair<int, int>, int> covered;
    for (const auto& [top, bottom, column] : tiling->tiles)
      for (const int row : std::set{top, bottom}) ++covered[std::minmax(row, column)];
    std::map<std::pair<int, int>, int> wanted;
    for (int column = block.first_column / 8 * 8; column < width; column += 8)
      for (int row = 0; row < block.rows && row <= column; row += 8) wanted[{row, column}] = 1;
    RC_ASSERT(covered == wanted);
  });
}

TEST(Tiling, WastesAtMostHalfATileOnATriangle) {
  EXPECT_EQ(plan_tiling(95, {95, 0}, kHopper.shared_limit)->tiles.size(), (12 * 13 / 2) / 2);
  EXPECT_EQ(plan_tiling(95, {95, 45}, kHopper.shared_limit)->tiles.size(), (5 * 7 + 7 * 8 / 2 + 1) / 2);
}

}  // namespace
}  // namespace hjb::test
