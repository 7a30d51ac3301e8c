if(NOT TARGET hjb_kernel_compiler)
  set_target_properties(kernels_tests PROPERTIES SOURCES kernels/plugin_test.cpp)
  return()
endif()

# The real plugin's objects, linked with an emulated GPU in place of the runtime, cuBLAS and cuSOLVER.
file(GLOB sources CONFIGURE_DEPENDS kernels/emulator/*.cpp)
configure_file(${PROJECT_SOURCE_DIR}/kernels/thrust.cu serial_thrust.cpp COPYONLY)
add_library(hjb_cuda_emulated MODULE ${sources} ${CMAKE_CURRENT_BINARY_DIR}/serial_thrust.cpp)
hjb_link_cuda_plugin(hjb_cuda_emulated)
set_target_properties(hjb_cuda_emulated PROPERTIES OUTPUT_NAME hjb_cuda
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/emulated)
get_directory_property(cuda_folders DIRECTORY ${PROJECT_SOURCE_DIR}/kernels DEFINITION CUDAToolkit_INCLUDE_DIRS)
find_path(thrust_folder thrust/version.h HINTS ${cuda_folders} PATH_SUFFIXES cccl NO_CACHE REQUIRED)
target_include_directories(hjb_cuda_emulated SYSTEM PRIVATE ${thrust_folder})
target_compile_definitions(hjb_cuda_emulated PRIVATE THRUST_DEVICE_SYSTEM=THRUST_DEVICE_SYSTEM_CPP)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/serial_thrust.cpp PROPERTIES COMPILE_DEFINITIONS
                            "__host__=;__device__=")
target_compile_options(hjb_cuda_emulated PRIVATE -fwrapv -fno-math-errno -fno-trapping-math)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_options(hjb_cuda_emulated PRIVATE -march=native)
endif()
target_link_options(hjb_cuda_emulated PRIVATE LINKER:-Bsymbolic)
foreach(symbol nvrtcCompileProgram nvrtcGetCUBINSize nvrtcGetCUBIN _ZN3hjb3gpu14allocate_bytesEm
        _ZN3hjb3gpu10free_bytesEPv)
  target_link_options(hjb_cuda_emulated PRIVATE LINKER:--wrap=${symbol})
endforeach()

target_link_libraries(kernels_tests PRIVATE hjb_kernel_compiler ${CMAKE_DL_LIBS})
target_compile_definitions(kernels_tests PRIVATE HJB_CXX="${CMAKE_CXX_COMPILER}"
                           HJB_EMULATED_DIR="${PROJECT_BINARY_DIR}/emulated")
add_dependencies(kernels_tests hjb_cuda_emulated backend_tests design_tests)
