// The CUDA runtime, as far as the plugin uses it.
#include <cuda_runtime_api.h>

#include <bit>
#include <cstring>

#include "ptx.hpp"

using namespace hjb::emulator;

namespace {

constexpr size_t kMemoryBytes = size_t{1} << 32, kDefaultSharedBytes = 49'152;

int capability() {
  const std::string given = setting("HJB_EMULATED_CAPABILITY");
  return given.empty() ? 90 : std::stoi(given);
}

/// That a block may ask for.
size_t most_shared_bytes() {
  const std::map<int, size_t> by_capability{{75, 65'536}, {80, 166'912}, {89, 101'376}, {90, 232'448}};
  return by_capability.at(capability());
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these are CUDA's names

struct CUkern_st {
  const Module* module;
  std::string name;
  size_t shared_bytes = kDefaultSharedBytes;
};

struct CUlib_st {
  std::unique_ptr<Module> module;
  std::map<std::string, CUkern_st> kernels;
};

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1;
  return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) { return device == 0 ? cudaSuccess : cudaErrorInvalidDevice; }
cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t) { return "an error of the emulated runtime"; }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  *properties = {};
  std::string("emulated GPU").copy(properties->name, sizeof(properties->name));
  properties->major = capability() / 10;
  properties->minor = capability() % 10;
  properties->multiProcessorCount = 3;
  properties->totalGlobalMem = kMemoryBytes;
  properties->sharedMemPerBlockOptin = most_shared_bytes();
  return cudaSetDevice(device);
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  REQUIRE(attribute == cudaDevAttrSingleToDoublePrecisionPerfRatio);
  *value = capability() % 10 == 0 ? 2 : 32;
  return cudaSetDevice(device);
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *free = *total = kMemoryBytes;
  return cudaSuccess;
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  REQUIRE(is_on_device(to, bytes) == (kind == cudaMemcpyHostToDevice));
  REQUIRE(is_on_device(from, bytes) == (kind == cudaMemcpyDeviceToHost));
  std::memcpy(to, from, bytes);
  return cudaSuccess;
}

cudaError_t cudaMemset(void* memory, int value, size_t bytes) {
  REQUIRE(is_on_device(memory, bytes));
  std::memset(memory, value, bytes);
  return cudaSuccess;
}

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* code, cudaJitOption*, void**, unsigned,
                                cudaLibraryOption*, void**, unsigned) {
  const std::string ptx = static_cast<const char*>(code);
  REQUIRE(ptx.find(".target sm_" + std::to_string(capability())) != std::string::npos);
  *library = new CUlib_st{parse_ptx(ptx)};
  return cudaSuccess;
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
  delete library;
  return cudaSuccess;
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char* name) {
  REQUIRE(library->module->functions.contains(name));
  *kernel = &library->kernels.try_emplace(name, CUkern_st{library->module.get(), name}).first->second;
  return cudaSuccess;
}

cudaError_t cudaLibraryGetGlobal(void** memory, size_t* bytes, cudaLibrary_t library, const char* name) {
  const Variable variable = library->module->globals.at(name);
  *memory = std::bit_cast<void*>(variable.address);
  *bytes = variable.bytes;
  return cudaSuccess;
}

cudaError_t cudaKernelSetAttributeForDevice(cudaKernel_t kernel, cudaFuncAttribute attribute, int value, int device) {
  REQUIRE(attribute == cudaFuncAttributeMaxDynamicSharedMemorySize &&
          static_cast<size_t>(value) <= most_shared_bytes());
  kernel->shared_bytes = value;
  return cudaSetDevice(device);
}

cudaError_t cudaLaunchKernel(const void* handle, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                             cudaStream_t stream) {
  const auto& [module, name, allowed_bytes] = *static_cast<const CUkern_st*>(handle);
  REQUIRE(shared_bytes <= allowed_bytes && grid.y * grid.z * block.y * block.z == 1 && stream == nullptr);
  trace("launch " + name);
  run_kernel(*module, module->functions.at(name),
             {grid.x, block.x, shared_bytes, arguments, setting("HJB_EMULATED_FAULT") == name});
  return cudaSuccess;
}

// NOLINTEND(readability-identifier-naming)
