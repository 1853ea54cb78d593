// Writing small XML as text. A tag may carry attributes, which the caller has escaped.
#pragma once

#include "common/text.h"

namespace besd {

// Round what is XML already.
std::string wrap(std::string_view tag, std::string_view xml);
// These functions escape the text.
std::string element(std::string_view tag, std::string_view text);
std::string if_given(std::string_view tag, const std::string& text);
std::string each(std::string_view tag, const Strings& texts);

}  // namespace besd
