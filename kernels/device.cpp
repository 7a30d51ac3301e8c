#include "device.hpp"

#include <algorithm>
#include <cstdlib>

#include "hjb/base/stopwatch.hpp"
#include "hjb/base/text.hpp"

namespace hjb::gpu {
namespace {

constexpr int kOldestCapability = 75;
constexpr double kLargestChunkBytes = 1 << 30;

std::string cuda_version(int code) { return text("{}.{}", code / 1000, code % 1000 / 10); }

int capability(const cudaDeviceProp& properties) { return 10 * properties.major + properties.minor; }

int count_devices() {
  int count = 0, driver = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) return count;
  if (status == cudaSuccess || status == cudaErrorNoDevice)
    throw MachineError("the NVIDIA driver finds no GPU (CUDA_VISIBLE_DEVICES can hide one)");
  if (status == cudaErrorStubLibrary || cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0)
    throw MachineError("no NVIDIA driver is installed (libcuda.so.1 is missing, or is only a stub)");
  if (status == cudaErrorInsufficientDriver)
    throw MachineError(text("the NVIDIA driver serves CUDA up to {}, and hjb was built with {}: update the driver",
                            cuda_version(driver), cuda_version(CUDART_VERSION)));
  throw MachineError(text("the NVIDIA driver does not start: {}", cudaGetErrorString(status)));
}

cudaDeviceProp usable_properties(int number) {
  cudaDeviceProp properties{};
  HJB_CHECK(cudaGetDeviceProperties(&properties, number));
  if (capability(properties) < kOldestCapability)
    throw MachineError(text("the {} has compute capability {}.{}, and hjb needs 7.5 or more", properties.name,
                            properties.major, properties.minor));
  return properties;
}

double memory_limit() {
  const char* const setting = std::getenv("HJB_GPU_MEMORY");
  if (setting == nullptr || *setting == '\0') return kInfinity;
  char* end = nullptr;
  const double bytes = std::strtod(setting, &end);
  if (*end != '\0' || !(bytes >= 1e5))
    throw MachineError(text("HJB_GPU_MEMORY must be a number of bytes, such as 8e9, and not '{}'", setting));
  return bytes;
}

}  // namespace

Device::Device(int local_rank, int local_size)
    : number(local_rank % count_devices()),
      properties(usable_properties(number)),
      sharers_(static_cast<int>(divide_up(local_size - number, count_devices()))),
      memory_bytes_(std::min(memory_limit(), static_cast<double>(properties.totalGlobalMem) / sharers_)),
      cache_(default_cache_folder()),
      queue_(Compiler(capability(properties), cache_)) {
  select();
}

GpuShape Device::shape() const {
  int slowdown = 1;  // of FP64 against FP32
  HJB_CHECK(cudaDeviceGetAttribute(&slowdown, cudaDevAttrSingleToDoublePrecisionPerfRatio, number));
  const double fp32_lanes = capability(properties) <= 80 ? 64 : 128;
  return {properties.multiProcessorCount, fp32_lanes / slowdown};
}

double Device::free_bytes() const {
  select();
  size_t free = 0, total = 0;
  HJB_CHECK(cudaMemGetInfo(&free, &total));
  return std::clamp(memory_bytes_ - held_buffer_bytes(), 0.0, static_cast<double>(free) / sharers_);
}

Index Device::chunk_size() const {
  return static_cast<Index>(std::min(kLargestChunkBytes, memory_bytes_ / 16) / sizeof(double));
}

cublasHandle_t Device::blas() {
  if (cublasHandle_t handle = nullptr; !blas_) {
    HJB_CHECK(cublasCreate(&handle));
    blas_.reset(handle);
  }
  return blas_.get();
}

cusolverDnHandle_t Device::solver() {
  if (cusolverDnHandle_t handle = nullptr; !solver_) {
    HJB_CHECK(cusolverDnCreate(&handle));
    solver_.reset(handle);
  }
  return solver_.get();
}

Module& Device::compile(const std::string& source) {
  Module& module = modules_[source];
  if (!module.image.valid()) module.image = queue_.add(source);
  return module;
}

cudaLibrary_t Device::load(Module& module) {
  if (cudaLibrary_t library = nullptr; !module.library) {
    const Stopwatch stopwatch;
    HJB_CHECK(cudaLibraryLoadData(&library, module.image.get().c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
    module.library.reset(library);
    module.is_trusted = cache_.find(trust_key(module)).has_value();
    compile_seconds_ += stopwatch.seconds();
  }
  return module.library.get();
}

void Device::trust(Module& module) {
  module.is_trusted = true;
  cache_.keep(trust_key(module), "");
}

std::string Device::trust_key(const Module& module) const {
  int driver = 0;
  HJB_CHECK(cudaDriverGetVersion(&driver));
  return text("code {} agreed with the CPU on {} {}, under a driver for CUDA {}", digest(module.image.get()),
              properties.name, digest({properties.uuid.bytes, sizeof(properties.uuid.bytes)}), cuda_version(driver));
}

}  // namespace hjb::gpu
