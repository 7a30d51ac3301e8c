#include "hjb/base/unicode.hpp"

#include <algorithm>
#include <locale>

namespace hjb {
namespace {

using Converter = std::codecvt<char32_t, char8_t, std::mbstate_t>;

const Converter& converter() { return std::use_facet<Converter>(std::locale::classic()); }

/// Takes the longest start of `bytes` that is UTF-8.
std::u32string take_characters(std::string_view& bytes) {
  std::u32string characters(bytes.size(), 0);
  std::mbstate_t state{};
  const auto* first = reinterpret_cast<const char8_t*>(bytes.data());
  const char8_t* read = first;
  char32_t* written = characters.data();
  converter().in(state, first, first + bytes.size(), read, characters.data(), characters.data() + characters.size(),
                 written);
  characters.resize(written - characters.data());
  bytes.remove_prefix(read - first);
  return characters;
}

}  // namespace

bool is_utf8(std::string_view bytes) {
  take_characters(bytes);
  return bytes.empty();
}

std::string to_utf8(std::u32string_view characters) {
  constexpr size_t kMostBytesEach = 4;
  std::u8string bytes(kMostBytesEach * characters.size(), 0);
  std::mbstate_t state{};
  const char32_t* read = nullptr;
  char8_t* written = bytes.data();
  converter().out(state, characters.data(), characters.data() + characters.size(), read, bytes.data(),
                  bytes.data() + bytes.size(), written);
  return {bytes.data(), written};
}

std::string latin1_to_utf8(std::string_view bytes) {
  const auto* first = reinterpret_cast<const unsigned char*>(bytes.data());
  return to_utf8(std::u32string(first, first + bytes.size()));
}

std::string without_controls(std::string_view bytes, std::string_view spared) {
  std::u32string characters = take_characters(bytes);
  while (!bytes.empty()) {
    bytes.remove_prefix(1);
    characters += U'?' + take_characters(bytes);
  }
  const auto is_control = [&](char32_t c) {
    return (c < 0x20 || (c >= 0x7F && c < 0xA0)) && spared.find(static_cast<char>(c)) == std::string_view::npos;
  };
  std::ranges::replace_if(characters, is_control, U'?');
  return to_utf8(characters);
}

}  // namespace hjb
