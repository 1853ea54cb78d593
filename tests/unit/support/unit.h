// CppUnit, with a test as one block and properties through RapidCheck.
#pragma once

#include <algorithm>
#include <functional>

#include <cppunit/TestCase.h>
#include <cppunit/extensions/HelperMacros.h>
#include <cppunit/extensions/TestFactoryRegistry.h>

#include "common/files.h"
#include "common/text.h"

namespace besd::testing {

bool register_test(const char* name, void (*body)());
// What the call throws. The test fails if it throws nothing.
std::string error_of(const std::function<void()>& call);

class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  const Path& path() const { return path_; }
  // Makes the folders above it too.
  Path write(const Path& name, std::string_view text) const;

 private:
  Path path_;
};

}  // namespace besd::testing

#define TEST(name)                                                                    \
  static void name();                                                                 \
  static const bool name##_is_registered = besd::testing::register_test(#name, name); \
  static void name()
#define CHECK(...) CPPUNIT_ASSERT((__VA_ARGS__))
#define CHECK_TEXT(actual, expected) CPPUNIT_ASSERT_EQUAL(std::string(expected), std::string(actual))
#define CHECK_HAS(text, part) CPPUNIT_ASSERT_MESSAGE(text, besd::contains(std::string_view(text), part))

using namespace besd;
using namespace besd::testing;
