# The workloads of `hjb bench`. Their plants are the examples in data/, embedded so that the program needs no files.
foreach(example rtac quadrotor lee_choi)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ../data/${example}.toml)
  file(READ ../data/${example}.toml content)
  string(APPEND examples "constexpr const char* ${example} = R\"toml(${content})toml\";\n")
endforeach()
file(CONFIGURE OUTPUT embedded/examples.hpp @ONLY CONTENT "namespace hjb::examples {\n@examples@}\n")

add_library(hjb_bench STATIC results.cpp steps.cpp workloads.cpp)
target_include_directories(hjb_bench PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(hjb_bench SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
target_link_libraries(hjb_bench PUBLIC hjb)
