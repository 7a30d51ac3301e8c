add_test(NAME Install.ServesTheCommandAndAnOutsideProject
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR} ${CMAKE_CXX_COMPILER})
set_tests_properties(Install.ServesTheCommandAndAnOutsideProject PROPERTIES LABELS install
                     ENVIRONMENT "CMAKE_GENERATOR=${CMAKE_GENERATOR}")

# Never built here: this gives clang-tidy and editors the example's flags.
add_executable(balance EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/cpp/balance.cpp)
target_link_libraries(balance PRIVATE hjb::hjb)
