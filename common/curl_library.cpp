#include "common/curl_library.h"

#include <dlfcn.h>

#include "common/failure.h"

namespace besd {

void* curl_symbol(const char* name) {
  static void* const library = dlopen("libcurl.so.4", RTLD_LAZY);
  void* symbol = library != nullptr ? dlsym(library, name) : nullptr;
  if (symbol == nullptr) fail("cannot load {} from libcurl.so.4", name);
  return symbol;
}

}  // namespace besd
