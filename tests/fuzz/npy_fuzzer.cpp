#include "fuzz/logs.hpp"

void hjb::fuzz::read(std::string_view bytes) { read_log(bytes, ".npy"); }
