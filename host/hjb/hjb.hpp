// All that a program needs to use the library (docs/install.md). Headers that are not named here may change.
#pragma once

// Failures, and the version.
#include "hjb/base/error.hpp"
#include "hjb/base/version.hpp"

// From a problem and logs to a checked policy: load_problem, record, fit, predict, solve, check.
#include "hjb/identify/free_run.hpp"
#include "hjb/problem/problem_file.hpp"
#include "hjb/solve.hpp"
#include "hjb/verify/record.hpp"

// Keeping and running it: save_policy, load_policy, RunningController, guarded_controller with Evaluator or
// evaluate_rows, simulate.
#include "hjb/backend/cpu.hpp"
#include "hjb/control/controller.hpp"
#include "hjb/control/policy_file.hpp"
#include "hjb/verify/simulate.hpp"

// Learning while the plant runs: online::Learner, online::run_episodes, online::learned_policy.
#include "hjb/online/episodes.hpp"
#include "hjb/online/learned_policy.hpp"

// Results: summary_text, summary_json, report_html, export_policy.
#include "hjb/export/export.hpp"
#include "hjb/report/report.hpp"
#include "hjb/report/summary.hpp"

#if defined(HJB_EIGEN_USES_MALLOC) && HJB_EIGEN_USES_MALLOC != EIGEN_MALLOC_ALREADY_ALIGNED
#error "Eigen would free hjb's matrices wrongly: give this file and hjb the same -march, -mavx and -fsanitize flags"
#endif
