#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <memory>

#include "hjb/base/matrix.hpp"

namespace hjb::cpu {

/// They make a large new table several times quicker to fill. It is only advice, so a failure does no harm.
inline void ask_for_huge_pages(Matrix& table) {
  constexpr size_t kFewestBytes = 4 << 20;
  void* first = table.data();
  size_t bytes = table.size() * sizeof(double);
  if (bytes >= kFewestBytes && std::align(getpagesize(), 1, first, bytes)) madvise(first, bytes, MADV_HUGEPAGE);
}

}  // namespace hjb::cpu
