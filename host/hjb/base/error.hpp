// The one exception family. Each kind is an exit status of the program.
#pragma once

#include <stdexcept>

namespace hjb {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  virtual int exit_status() const = 0;
};

/// The machine failed: a device, memory or a disk.
class MachineError : public Error {
 public:
  using Error::Error;
  int exit_status() const override { return 1; }
};

/// Bad usage or input. The message names the place and the mend.
class InputError : public Error {
 public:
  using Error::Error;
  int exit_status() const override { return 2; }
};

/// No controller can be trusted. The message says why, and what to record next.
class Refusal : public Error {
 public:
  using Error::Error;
  int exit_status() const override { return 3; }
};

}  // namespace hjb
