#include "common/path_pattern.h"

#include <rapidcheck.h>

#include "common/file_state.h"
#include "tests/unit/support/unit.h"

TEST(two_stars_stand_for_any_number_of_folders) {
  for (const char* name : {"r/0.csv", "r/a/1.csv", "r/a/b/2.csv", "r/a.csv/inside"}) {
    for (const char* pattern : {"r/**/*.csv", "./r/**.csv", "**/*.csv", "r/**", "r/**/**/*.csv"})
      CHECK(PathPattern(pattern).covers(name));
  }
  for (const char* name : {"0.csv", "r", "r/a", "r/.hidden/1.csv", "r/a/.2.csv"})
    CHECK(!PathPattern("r/**/*.csv").covers(name));
  CHECK(!PathPattern("r/*.csv").covers("r/a/1.csv"));
}

TEST(a_search_follows_linked_folders_and_ends_at_a_loop) {
  const TemporaryFolder folder;
  folder.write("other/1.csv", "");
  folder.write("r/[0].csv", "");
  std::filesystem::create_symlink("../other", folder.path() / "r/link");
  std::filesystem::create_symlink(".", folder.path() / "r/loop");
  CHECK(PathPattern("r/**/*.csv").matches_in(folder.path()) == Strings{"r/[0].csv", "r/link/1.csv"});
  CHECK(PathPattern("r/[0].csv").matches_in(folder.path()) == Strings{"r/[0].csv"});
  CHECK(PathPattern("../oth*/").matches_in(folder.path() / "r") == Strings{"../other"});
}

TEST(a_search_finds_just_the_files_that_the_pattern_covers) {
  const TemporaryFolder folder;
  const Strings files{"a/x", "a/a/x", "a/b/a/y", "b/.h/x", "b/y", "x"};
  for (const auto& file : files) folder.write(file, "");
  CHECK(rc::check([&] {
    const auto step = rc::gen::element<std::string>("**", "*", "a", "b", "[xy]", ".*");
    const PathPattern pattern(join(*rc::gen::container<Strings>(*rc::gen::inRange<size_t>(1, 5), step), "/"));
    const Strings found = pattern.matches_in(folder.path());
    for (const auto& file : files) {
      const auto holds_it = [&](const std::string& name) { return (file + "/").starts_with(name + "/"); };
      RC_ASSERT(std::ranges::count_if(found, holds_it) == (pattern.covers(file) ? 1 : 0));
    }
  }));
}

TEST(files_are_the_same_only_if_every_byte_is) {
  const TemporaryFolder folder;
  for (const size_t size : {0, 1, 1 << 20, (1 << 20) + 1, 2 << 20}) {
    std::string text(size, 'x');
    const Path one = folder.write("one", text);
    CHECK(have_same_contents(one, folder.write("other", text)));
    CHECK(!have_same_contents(one, folder.write("other", text.substr(0, size - 1) + "y")));
    CHECK(!have_same_contents(one, folder.path()) && !have_same_contents(one, folder.path() / "missing"));
  }
}
