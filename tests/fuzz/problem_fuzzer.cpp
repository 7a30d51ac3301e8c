#include "fuzz/fuzzer.hpp"
#include "hjb/problem/problem_file.hpp"

void hjb::fuzz::read(std::string_view bytes) { require(parse_problem(bytes).state_count() > 0); }
