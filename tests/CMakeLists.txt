find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

# A test program for each folder, so that one can be built alone: `cmake --build build --target core_tests`.
file(GLOB sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support OBJECT ${sources})
target_include_directories(test_support PUBLIC .)
target_compile_definitions(test_support PUBLIC HJB_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                           HJB_PROGRAM="$<TARGET_FILE:hjb_cli>")
target_compile_options(test_support PUBLIC -O0)  # tests compile faster so, and the library does the work
target_link_libraries(test_support PUBLIC hjb GTest::gmock GTest::gtest_main rapidcheck)

target_precompile_headers(test_support PRIVATE <Eigen/Core> <filesystem> <gmock/gmock.h> <rapidcheck.h>)

foreach(folder core logs backend kernels identify control design verify online output cli)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  if(sources)
    add_executable(${folder}_tests ${sources})
    target_link_libraries(${folder}_tests PRIVATE test_support)
    target_precompile_headers(${folder}_tests PRIVATE <Eigen/Core> <filesystem> <gmock/gmock.h> <rapidcheck.h>)
    add_dependencies(${folder}_tests hjb_cli)
    include(${folder}/build.cmake OPTIONAL)
    gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS ${folder})
  endif()
endforeach()
