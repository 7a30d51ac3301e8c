#include "kernel.hpp"

namespace hjb::gpu {

Kernel::Kernel(Device& device, KernelSource source, int shared_bytes)
    : device_(device), source_(std::move(source)), module_(device.compile(source_.text)), shared_bytes_(shared_bytes) {}

bool Kernel::is_compiled() const {
  return module_.image.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

void Kernel::bind(const Vector& parameters) {
  const std::vector<double> values = source_.values(parameters);
  if (kernel_ == nullptr) {
    cudaLibrary_t library = device_.load(module_);
    HJB_CHECK(cudaLibraryGetKernel(&kernel_, library, source_.name.c_str()));
    if (size_t bytes = 0; !values.empty()) HJB_CHECK(cudaLibraryGetGlobal(&values_, &bytes, library, "values"));
    if (shared_bytes_ > 0)
      HJB_CHECK(cudaKernelSetAttributeForDevice(kernel_, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes_,
                                                device_.number));
  }
  if (!values.empty())
    HJB_CHECK(cudaMemcpy(values_, values.data(), values.size() * sizeof(double), cudaMemcpyHostToDevice));
}

}  // namespace hjb::gpu
