# The Python package. With PYTHONPATH=build/python it runs from the build folder; pyproject.toml makes a wheel of it.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

set(package ${PROJECT_BINARY_DIR}/python/hjb)
nanobind_add_module(hjb_python NB_SUPPRESS_WARNINGS module.cpp)
set_target_properties(hjb_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
target_link_libraries(hjb_python PRIVATE hjb OpenMP::OpenMP_CXX)
target_link_options(hjb_python PRIVATE LINKER:--exclude-libs=ALL)

file(GLOB files CONFIGURE_DEPENDS hjb/*.py hjb/*.pyi hjb/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(file ${files} ${PROJECT_BINARY_DIR}/libhjb_cuda.so)
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()
