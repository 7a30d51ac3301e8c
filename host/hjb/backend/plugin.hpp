// Shared objects that are loaded only when they are wanted, so that hjb runs without the libraries that they need.
#pragma once

#include <string>

namespace hjb {

/// Opens libhjb_`name`.so for the rest of the process, and returns the address of its `extern "C"` symbol `entry`.
/// The plugin lies beside the program or shared object that holds this code, or in ../lib/hjb from there.
/// $HJB_PLUGIN_DIR names another folder.
/// Throws MachineError that says whether it was not built or cannot be loaded, and why.
void* open_plugin(const std::string& name, const std::string& entry);

template <class Function>
Function* plugin_function(const std::string& name, const std::string& entry) {
  return reinterpret_cast<Function*>(open_plugin(name, entry));
}

}  // namespace hjb
