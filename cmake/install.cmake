# What `cmake --install`, CPack and a wheel hold (docs/install.md).

# The program looks for its plugins in ../lib/hjb, whatever the system calls its library folder.
function(hjb_install_program bin prefix)
  install(TARGETS hjb_cli DESTINATION ${bin} COMPONENT program)
  foreach(plugin cuda mpi)
    if(TARGET hjb_${plugin})
      install(TARGETS hjb_${plugin} DESTINATION ${prefix}/lib/hjb COMPONENT ${plugin})
    endif()
  endforeach()
endfunction()

if(TARGET hjb_mpi)
  set_target_properties(hjb_mpi PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()

if(SKBUILD)
  hjb_install_program(${SKBUILD_SCRIPTS_DIR} ${SKBUILD_DATA_DIR})
  install(TARGETS hjb_python DESTINATION hjb)
  if(TARGET hjb_cuda)
    install(TARGETS hjb_cuda DESTINATION hjb)  # the module looks beside itself
  endif()
  return()
endif()

hjb_install_program(bin .)
install(DIRECTORY data/ DESTINATION share/hjb/data COMPONENT program)
install(DIRECTORY docs examples DESTINATION share/doc/hjb COMPONENT program PATTERN __pycache__ EXCLUDE)
install(FILES CHANGELOG.md LICENSE README.md DESTINATION share/doc/hjb COMPONENT program OPTIONAL)

# hjb.hpp compares this with the compilation that includes it.
find_package(Eigen3 REQUIRED NO_MODULE)
include(CheckCXXSourceCompiles)
get_target_property(CMAKE_REQUIRED_INCLUDES Eigen3::Eigen INTERFACE_INCLUDE_DIRECTORIES)
check_cxx_source_compiles("#include <Eigen/Core>\nstatic_assert(EIGEN_MALLOC_ALREADY_ALIGNED); int main() {}"
                          HJB_EIGEN_USES_MALLOC)
target_compile_definitions(hjb INTERFACE $<INSTALL_INTERFACE:HJB_EIGEN_USES_MALLOC=$<BOOL:${HJB_EIGEN_USES_MALLOC}>>)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(hjb-config-version.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS hjb EXPORT hjb-targets DESTINATION lib COMPONENT dev INCLUDES DESTINATION include)
install(DIRECTORY host/hjb DESTINATION include COMPONENT dev FILES_MATCHING PATTERN *.hpp)
install(EXPORT hjb-targets NAMESPACE hjb:: DESTINATION lib/cmake/hjb COMPONENT dev)
install(FILES cmake/hjb-config.cmake ${PROJECT_BINARY_DIR}/hjb-config-version.cmake DESTINATION lib/cmake/hjb
        COMPONENT dev)

include(cmake/packages.cmake)
