#include "device.hpp"

#include <algorithm>

#include "hjb/base/stopwatch.hpp"
#include "hjb/base/text.hpp"

namespace hjb::gpu {
namespace {

constexpr int kOldestCapability = 75;
constexpr size_t kLargestChunkBytes = size_t{1} << 30;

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

}  // namespace

Device::Device(int wanted)
    : number(wanted % count_devices()),
      properties(usable_properties(number)),
      compiler_(capability(properties), Cache(default_cache_folder())) {
  select();
}

Index Device::chunk_size() const {
  return static_cast<Index>(std::min(kLargestChunkBytes, properties.totalGlobalMem / 16) / sizeof(double));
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

cudaLibrary_t Device::load(const std::string& source) {
  auto& loaded = libraries_[source];
  if (cudaLibrary_t library = nullptr; !loaded) {
    const Stopwatch stopwatch;
    const std::string image = compiler_.compile(source);
    HJB_CHECK(cudaLibraryLoadData(&library, image.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
    loaded.reset(library);
    compile_seconds_ += stopwatch.seconds();
  }
  return loaded.get();
}

Kernel::Kernel(Device& device, KernelSource source, int shared_bytes)
    : source_(std::move(source)), shared_bytes_(shared_bytes) {
  cudaLibrary_t library = device.load(source_.text);
  HJB_CHECK(cudaLibraryGetKernel(&kernel_, library, source_.name.c_str()));
  if (size_t bytes = 0; !source_.leaves.empty()) HJB_CHECK(cudaLibraryGetGlobal(&values_, &bytes, library, "values"));
  if (shared_bytes > 0)
    HJB_CHECK(cudaKernelSetAttributeForDevice(kernel_, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes,
                                              device.number));
}

void Kernel::bind(const Vector& parameters) const {
  const std::vector<double> values = source_.values(parameters);
  if (!values.empty())
    HJB_CHECK(cudaMemcpy(values_, values.data(), values.size() * sizeof(double), cudaMemcpyHostToDevice));
}

}  // namespace hjb::gpu
