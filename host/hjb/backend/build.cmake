# The CPU's inner loops, once for each instruction set. The widest that the machine has is chosen at run time.
function(hjb_simd table)
  add_library(hjb_${table} OBJECT hjb/backend/cpu/simd.cc)
  target_include_directories(hjb_${table} PRIVATE .)
  target_compile_definitions(hjb_${table} PRIVATE HJB_SIMD=${table})
  target_compile_options(hjb_${table} PRIVATE -O3 -fopenmp-simd -ffp-contract=fast -fno-math-errno -fno-trapping-math
                         ${ARGN})
  target_sources(hjb PRIVATE $<TARGET_OBJECTS:hjb_${table}>)
endfunction()

hjb_simd(kPortable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  hjb_simd(kAvx2 -mavx2 -mfma)
  hjb_simd(kAvx512 -mavx512f -mavx512dq -mavx512vl -mfma -mprefer-vector-width=512)
endif()
