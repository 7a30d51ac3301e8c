// The columns that the logs offer to a draft: their names, and which of them are the clock and the run.
#pragma once

#include <set>

#include "hjb/logs/draft.hpp"
#include "hjb/logs/headings.hpp"

namespace hjb::logs {

struct Offer {
  Heading heading;
  std::string column;  // as the problem must give it
  std::string name;    // as the problem may call it
};

struct Offers {
  std::vector<Offer> signals;
  LogFormat format;
  std::string files;  // for messages

  /// The position of the signal with this heading or name. Throws InputError.
  size_t find(const std::string& word) const;

  /// A symbol like `name` that no signal has.
  std::string unused_name(std::string name) const;
};

/// Throws InputError if no column is plainly the time, and the options do not say.
Offers list_offers(const std::vector<Path>& paths, const DraftOptions& options);

}  // namespace hjb::logs
