// What the linker's --wrap puts between the plugin and two things that are real: NVRTC, and kernels/thrust.cu, which is
// compiled for Thrust's serial system.
#include <nvrtc.h>

#include <vector>

#include "device.hpp"

namespace hjb::emulator {

nvrtcResult real_compile(nvrtcProgram, int, const char* const*) __asm__("__real_nvrtcCompileProgram");
nvrtcResult compile(nvrtcProgram, int, const char* const*) __asm__("__wrap_nvrtcCompileProgram");
nvrtcResult get_code_size(nvrtcProgram, size_t*) __asm__("__wrap_nvrtcGetCUBINSize");
nvrtcResult get_code(nvrtcProgram, char*) __asm__("__wrap_nvrtcGetCUBIN");
void* allocate_bytes(size_t) __asm__("__wrap__ZN3hjb3gpu14allocate_bytesEm");
void free_bytes(void*) __asm__("__wrap__ZN3hjb3gpu10free_bytesEPv");

/// Traces the registers and spills of the real machine code.
nvrtcResult compile(nvrtcProgram program, int count, const char* const* options) {
  std::vector<const char*> verbose(options, options + count);
  verbose.push_back("--ptxas-options=-v");
  const nvrtcResult result = real_compile(program, count + 1, verbose.data());
  size_t size = 0;
  REQUIRE(nvrtcGetProgramLogSize(program, &size) == NVRTC_SUCCESS);
  std::vector<char> log(size + 1);
  REQUIRE(nvrtcGetProgramLog(program, log.data()) == NVRTC_SUCCESS);
  trace(log.data());
  return result;
}

// The emulator runs the PTX from which the cubin was made.
nvrtcResult get_code_size(nvrtcProgram program, size_t* size) { return nvrtcGetPTXSize(program, size); }
nvrtcResult get_code(nvrtcProgram program, char* code) { return nvrtcGetPTX(program, code); }

void* allocate_bytes(size_t count) { return allocate(count); }
void free_bytes(void* memory) { release(memory); }

}  // namespace hjb::emulator
