// A Handle owns an object of a C library, and frees it with that library's own function.
#pragma once

#include <memory>

namespace besd {

template <auto release>
struct Releaser {
  template <class T>
  void operator()(T* pointer) const {
    release(pointer);
  }
};

template <class T, auto release>
using Handle = std::unique_ptr<T, Releaser<release>>;

}  // namespace besd
