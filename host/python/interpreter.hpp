// Living inside a Python process: its lock, its signals, its exceptions and its strings.
#pragma once

#include <nanobind/nanobind.h>

#include <algorithm>

#include "hjb/base/error.hpp"
#include "hjb/base/progress.hpp"
#include "hjb/base/stopwatch.hpp"
#include "hjb/base/text.hpp"

namespace hjb::python {

namespace nb = nanobind;

/// Names from users' files need not be UTF-8.
inline nb::object to_str(std::string_view words) {
  return nb::steal(PyUnicode_DecodeUTF8(words.data(), static_cast<Py_ssize_t>(words.size()), "replace"));
}

/// The library's messages name the command's options. This names the keyword argument in place of each, as `x0` for
/// --x0. Other words with dashes, as in a file's name, are left alone.
inline nb::object to_message(std::string words) {
  for (const std::string_view option : {"backend", "degree", "float32", "keep-rejected", "method", "name", "period",
                                        "samples", "threads", "warm-start", "x0"}) {
    std::string argument = text("`{}`", option);
    std::ranges::replace(argument, '-', '_');
    const std::string flag = text("--{}", option);
    for (size_t at = words.find(flag); at != std::string::npos; at = words.find(flag, at + 1)) {
      const bool starts_word = at == 0 || words[at - 1] == ' ' || words[at - 1] == '(';
      const size_t end = at + flag.size();
      const bool ends_word =
          end == words.size() || std::string_view(" ,:;)").find(words[end]) != std::string_view::npos;
      if (starts_word && ends_word) words.replace(at, flag.size(), argument);
    }
  }
  return to_str(words);
}

inline auto without_gil(auto work) {
  const nb::gil_scoped_release released;
  return work();
}

/// For work that runs without the GIL: passes its lines to `print`, which may be None and must outlive the work, and
/// lets Ctrl-C stop it.
inline Progress interruptible(nb::handle print) {
  const auto check_signals = [] {
    const nb::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  };
  const auto line = [=](const std::string& words) {
    check_signals();
    if (print.is_none()) return;
    const nb::gil_scoped_acquire held;
    print(to_str(words));
  };
  // Each wait for the GIL can cost 5 ms while another thread holds it.
  const auto fraction = [=, since_check = Stopwatch()](double) mutable {
    if (since_check.seconds() < 0.1) return;
    check_signals();
    since_check = Stopwatch();
  };
  return {line, fraction};
}

/// Raises the class of the same name in errors.py.
inline void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  const auto raise = [](const char* name, const Error& error) {
    PyErr_SetObject(nb::module_::import_("hjb.errors").attr(name).ptr(), to_message(error.what()).ptr());
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const InputError& error) {
    raise("InputError", error);
  } catch (const MachineError& error) {
    raise("MachineError", error);
  } catch (const Refusal& error) {
    raise("Refusal", error);
  }
}

}  // namespace hjb::python
