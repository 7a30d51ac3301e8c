# `cpack` makes one .tar.gz of everything, and a .deb of each component, so that the program needs neither MPI nor CUDA.
set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_CONTACT "The hjb authors")
set(CPACK_PACKAGE_FILE_NAME hjb-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(program "hjb (= ${PROJECT_VERSION})")

set(CPACK_DEBIAN_PROGRAM_PACKAGE_NAME hjb)
set(CPACK_DEBIAN_PROGRAM_DESCRIPTION "The hjb command, its manual and example problems.")
set(CPACK_DEBIAN_PROGRAM_PACKAGE_SUGGESTS "hjb-cuda, hjb-mpi")

set(CPACK_DEBIAN_CUDA_DESCRIPTION "The GPU back end. It needs NVIDIA's driver and the CUDA toolkit that built it.")
set(CPACK_DEBIAN_CUDA_PACKAGE_DEPENDS ${program})

set(CPACK_DEBIAN_MPI_DESCRIPTION "The plugin that shares a job among MPI ranks.")
set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS ${program})

set(CPACK_DEBIAN_DEV_DESCRIPTION "The C++ library, its headers and its CMake package.")
set(CPACK_DEBIAN_DEV_PACKAGE_DEPENDS
    "libeigen3-dev, nlohmann-json3-dev, libmatio-dev, libhdf5-dev, libaec-dev, zlib1g-dev")

include(CPack)
