# The CUDA plugin, libhjb_cuda.so. docs/cuda.md says how it works.

# 12.8 is the first runtime that loads kernels by itself, with no link to the driver.
find_package(CUDAToolkit 12.8 QUIET)
if(NOT CUDAToolkit_FOUND)
  message(STATUS "No CUDA toolkit of version 12.8 or later: building without the CUDA back end")
  return()
endif()
foreach(library nvrtc cublas cusolver cudart_static)
  if(NOT TARGET CUDA::${library})
    message(STATUS "The CUDA toolkit has no ${library}: building without the CUDA back end")
    return()
  endif()
endforeach()
if(NOT DEFINED ENV{CUDACXX})
  set(ENV{CUDACXX} ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  message(STATUS "nvcc does not work with this C++ compiler: building without the CUDA back end")
  return()
endif()
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  # For thrust.cu alone: code for the common generations, and PTX for any other.
  set(CMAKE_CUDA_ARCHITECTURES 75 80-real 90-real 100-real 120-real)
endif()
enable_language(CUDA)

# The files that generated kernels include, as strings for NVRTC.
file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/device device/*.cuh)
foreach(header ${headers} hjb/base/philox.hpp)
  find_file(path_${header} ${header} PATHS device ${PROJECT_SOURCE_DIR}/host NO_DEFAULT_PATH NO_CACHE REQUIRED)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path_${header}})
  file(READ ${path_${header}} content)
  string(APPEND header_names "\"${header}\",\n")
  string(APPEND header_texts "R\"cuda(${content})cuda\",\n")
endforeach()
file(CONFIGURE OUTPUT embedded/device_headers.hpp @ONLY CONTENT [[
constexpr const char* kHeaderNames[] = {@header_names@};
constexpr const char* kHeaderTexts[] = {@header_texts@};
]])

# From a program to a cubin, and the checks of its results. This part needs no GPU, and the tests link it too.
add_library(hjb_kernel_compiler STATIC cache.cpp canonical.cpp compile_queue.cpp compiler.cpp cross_check.cpp
            function.cpp source.cpp tiling.cpp)
target_include_directories(hjb_kernel_compiler PUBLIC .)
target_include_directories(hjb_kernel_compiler SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
target_link_libraries(hjb_kernel_compiler PUBLIC hjb CUDA::nvrtc)
target_precompile_headers(hjb_kernel_compiler PRIVATE <Eigen/Core> <filesystem> <map>)

add_library(hjb_thrust OBJECT thrust.cu)
target_include_directories(hjb_thrust PRIVATE ${PROJECT_SOURCE_DIR}/host)
set_target_properties(hjb_thrust PROPERTIES CUDA_STANDARD 17 CUDA_VISIBILITY_PRESET hidden)

# The host's side of the back end. The tests link it with an emulated GPU as well.
add_library(hjb_cuda_host OBJECT backend.cpp check.cpp device.cpp gram.cpp kernel.cpp memory.cpp rollouts.cpp rows.cpp
            solve.cpp)
target_link_libraries(hjb_cuda_host PUBLIC hjb_kernel_compiler)
target_precompile_headers(hjb_cuda_host PRIVATE <Eigen/Core> <filesystem> <future> <cusolverDn.h>)
set_target_properties(hjb_cuda_host PROPERTIES CXX_VISIBILITY_PRESET hidden)

cmake_path(GET CUDA_nvrtc_LIBRARY PARENT_PATH nvrtc_folder)
set_property(GLOBAL PROPERTY HJB_NVRTC_FOLDER ${nvrtc_folder})
function(hjb_link_cuda_plugin target)
  # First, or thrust.cu takes std::string from the library's archive, and with it the log readers and matio.
  target_link_libraries(${target} PRIVATE stdc++ hjb_cuda_host ${ARGN})
  # An old-style RPATH also serves the libraries that these load in turn, such as NVRTC's built-ins.
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags,--exclude-libs=ALL,--no-undefined)
  get_property(nvrtc_folder GLOBAL PROPERTY HJB_NVRTC_FOLDER)
  set_target_properties(${target} PROPERTIES CUDA_STANDARD 17 CXX_VISIBILITY_PRESET hidden INSTALL_RPATH ${nvrtc_folder}
                        INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
endfunction()

add_library(hjb_cuda MODULE)
hjb_link_cuda_plugin(hjb_cuda hjb_thrust CUDA::cudart_static CUDA::cublas CUDA::cusolver)
add_dependencies(hjb_cli hjb_cuda)
