#include <cstdlib>

#include <cppunit/TestSuite.h>
#include <cppunit/ui/text/TestRunner.h>

#include "common/bytes.h"
#include "tests/unit/support/unit.h"

namespace besd::testing {
namespace {

class BlockTest : public CppUnit::TestCase {
 public:
  BlockTest(const char* name, void (*body)()) : TestCase(name), body_(body) {}
  void runTest() override { body_(); }

 private:
  void (*body_)();
};

CppUnit::TextUi::TestRunner& runner() {
  static CppUnit::TextUi::TestRunner one;
  return one;
}

}  // namespace

bool register_test(const char* name, void (*body)()) {
  runner().addTest(new BlockTest(name, body));
  return true;
}

std::string error_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const std::exception& error) {
    return error.what();
  }
  CPPUNIT_FAIL("nothing was thrown");
  return "";
}

TemporaryFolder::TemporaryFolder()
    : path_(std::filesystem::temp_directory_path() / ("besd-unit-" + random_hex())) {
  make_folder(path_);
}

TemporaryFolder::~TemporaryFolder() { std::filesystem::remove_all(path_); }

Path TemporaryFolder::write(const Path& name, std::string_view text) const {
  make_folder((path_ / name).parent_path());
  write_file_atomically(path_ / name, text);
  return path_ / name;
}

}  // namespace besd::testing

// With a test's name, runs only that one.
int main(int argc, char** argv) {
  setenv("RC_PARAMS", "seed=1", 0);
  return runner().run(argc > 1 ? argv[1] : "") ? 0 : 1;
}
