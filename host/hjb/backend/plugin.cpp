#include "hjb/backend/plugin.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>

#include "hjb/base/error.hpp"
#include "hjb/base/files.hpp"
#include "hjb/base/text.hpp"

namespace hjb {
namespace {

/// The folder of the program or shared object that holds this code, through any links.
Path own_folder() {
  Dl_info info;
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_folder), &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  // A program has no name in its link map, and `info` gives only its argv[0].
  const bool is_program = object == nullptr || object->l_name[0] == '\0';
  std::error_code ignored;
  return std::filesystem::canonical(is_program ? "/proc/self/exe" : object->l_name, ignored).parent_path();
}

Path find_plugin(const std::string& name) {
  const std::string file = text("libhjb_{}.so", name);
  const Path beside = own_folder(), installed = beside.parent_path() / "lib" / "hjb";
  if (const char* folder = std::getenv("HJB_PLUGIN_DIR"); folder != nullptr && *folder != '\0')
    return std::filesystem::absolute(folder) / file;
  std::error_code ignored;
  for (const Path& folder : {beside, installed})
    if (folder.is_absolute() && std::filesystem::exists(folder / file, ignored)) return folder / file;
  throw MachineError(text("this hjb was built without its {} plugin: there is no {} in {} or {}", name, file,
                          beside.string(), installed.string()));
}

}  // namespace

void* open_plugin(const std::string& name, const std::string& entry) {
  void* const library = dlopen(find_plugin(name).c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const address = library ? dlsym(library, entry.c_str()) : nullptr;
  if (!address) throw MachineError(text("cannot load the {} plugin: {}", name, dlerror()));
  return address;
}

}  // namespace hjb
