add_test(NAME Install.ServesTheCommandAndAnOutsideProject
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR} ${CMAKE_CXX_COMPILER})
set_tests_properties(Install.ServesTheCommandAndAnOutsideProject PROPERTIES LABELS install)
