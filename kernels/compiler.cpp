#include "compiler.hpp"

#include <cuda.h>
#include <nvrtc.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "device_headers.hpp"
#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"

namespace hjb::gpu {
namespace {

constexpr const char *kStandard = "-std=c++20", *kAllOnDevice = "-default-device";
constexpr size_t kLongestLog = 4000;

void check(nvrtcResult result) {
  if (result != NVRTC_SUCCESS) throw MachineError(text("NVRTC failed: {}", nvrtcGetErrorString(result)));
}

/// The newest architecture that NVRTC knows and a card of this capability can run.
int nearest_architecture(int capability) {
  int count = 0;
  check(nvrtcGetNumSupportedArchs(&count));
  std::vector<int> known(count);
  check(nvrtcGetSupportedArchs(known.data()));
  std::erase_if(known, [&](int architecture) { return architecture > capability; });
  if (known.empty()) throw MachineError("this version of CUDA no longer supports the GPU");
  return std::ranges::max(known);
}

/// One of a program's products, by NVRTC's pair of functions for it.
std::string fetch(nvrtcProgram program, auto get_size, auto get) {
  size_t size = 0;
  check(get_size(program, &size));
  std::string bytes(size, '\0');
  check(get(program, bytes.data()));
  return bytes;
}

}  // namespace

Compiler::Compiler(int capability, Cache cache) : cache_(std::move(cache)) {
  const int architecture = nearest_architecture(capability);
  makes_cubin_ = architecture == capability;
  target_ = text("-arch={}_{}", makes_cubin_ ? "sm" : "compute", architecture);
  int major = 0, minor = 0;
  check(nvrtcVersion(&major, &minor));
  setting_ = text("NVRTC {}.{} {} {} {}\n", major, minor, kStandard, kAllOnDevice, target_);
  for (const char* header : kHeaderTexts) setting_ += header;
}

std::string Compiler::compile(const std::string& source, const std::atomic<bool>& is_cancelled) const {
  if (is_cancelled) throw MachineError("the kernel is no longer wanted");
  const std::string key = setting_ + source;
  if (std::optional<std::string> cached = cache_.find(key)) return *std::move(cached);
  std::string image = run_nvrtc(source, is_cancelled);
  cache_.keep(key, image);
  return image;
}

std::string Compiler::run_nvrtc(const std::string& source,
                                [[maybe_unused]] const std::atomic<bool>& is_cancelled) const {
  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, source.c_str(), "generated.cu", std::size(kHeaderNames), kHeaderTexts,
                           kHeaderNames));
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(&program, nvrtcDestroyProgram);
  check(nvrtcAddNameExpression(program, "&values"));  // so that it is there even if the optimiser finds no use for it
#if CUDA_VERSION >= 13000
  const auto should_stop = [](void* flag, void*) { return *static_cast<const std::atomic<bool>*>(flag) ? 1 : 0; };
  check(nvrtcSetFlowCallback(program, should_stop, const_cast<std::atomic<bool>*>(&is_cancelled)));
#endif
  const char* const options[] = {kStandard, kAllOnDevice, target_.c_str()};
  if (const nvrtcResult result = nvrtcCompileProgram(program, std::size(options), options); result != NVRTC_SUCCESS)
    throw MachineError(text("NVRTC cannot compile a kernel ({}):\n{}", nvrtcGetErrorString(result),
                            fetch(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog).substr(0, kLongestLog).c_str()));
  return makes_cubin_ ? fetch(program, nvrtcGetCUBINSize, nvrtcGetCUBIN) : fetch(program, nvrtcGetPTXSize, nvrtcGetPTX);
}

}  // namespace hjb::gpu
