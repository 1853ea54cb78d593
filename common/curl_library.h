// libcurl is loaded at its first use. With the thirty libraries behind it that takes several milliseconds,
// and most runs of bes and bes-runner have no use for it.
#pragma once

#include <curl/curl.h>

namespace besd {

// Throws if it cannot be loaded.
void* curl_symbol(const char* name);

}  // namespace besd

// BESD_CURL(curl_easy_init)() calls that function.
#define BESD_CURL(function) reinterpret_cast<decltype(&(function))>(::besd::curl_symbol(#function))
