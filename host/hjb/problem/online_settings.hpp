// The [online] table of a problem file.
#pragma once

namespace hjb {

struct OnlineSettings {
  double step = 1e-3;    // seconds between calls of the learner
  double duration = 20;  // of an episode, in seconds

  void keys(auto& key) { key("step", step), key("duration", duration); }
};

}  // namespace hjb
