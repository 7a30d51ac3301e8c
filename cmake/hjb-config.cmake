# find_package(hjb) gives the target hjb::hjb, and hjb_add_plugins.
include(CMakeFindDependencyMacro)
find_dependency(Eigen3 NO_MODULE)
find_dependency(nlohmann_json)
find_dependency(OpenMP COMPONENTS CXX)
include(${CMAKE_CURRENT_LIST_DIR}/hjb-targets.cmake)
target_link_libraries(hjb::hjb INTERFACE nlohmann_json::nlohmann_json)

# Copies the installed CUDA and MPI plugins, if any, beside `target`, where the library looks for them.
function(hjb_add_plugins target)
  file(GLOB plugins ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../../hjb/libhjb_*.so)
  if(plugins)
    add_custom_command(TARGET ${target} POST_BUILD VERBATIM
                       COMMAND ${CMAKE_COMMAND} -E copy_if_different ${plugins} $<TARGET_FILE_DIR:${target}>)
  endif()
endfunction()
