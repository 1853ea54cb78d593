#include "dynattrs/model/device_models.h"

namespace besd {

namespace {

constexpr std::string_view between_words = " _-";

// "3g.20gb".
bool is_slice_word(std::string_view word) { return contains(word, "g.") && contains(word, "gb"); }

}  // namespace

bool names_model(std::string_view name, std::string_view model) {
  const std::string lower_name = lower(name);
  const std::string lower_model = lower(model);
  const auto name_words = words(lower_name, between_words);
  const auto model_words = words(lower_model, between_words);
  if (name_words.empty()) return false;
  if (std::ranges::any_of(model_words, is_slice_word) != std::ranges::any_of(name_words, is_slice_word))
    return false;
  const auto is_in_model = [&](std::string_view word) { return std::ranges::count(model_words, word) > 0; };
  return std::ranges::all_of(name_words, is_in_model);
}

}  // namespace besd
