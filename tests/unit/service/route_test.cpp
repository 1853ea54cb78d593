#include "service/protocols/routes/route.h"

#include "tests/unit/support/unit.h"

using PathParameters = std::map<std::string, std::string>;

TEST(a_parameter_takes_one_segment_or_all_the_rest) {
  const char* pattern = "/jobs/{id}/files/{name...}";
  CHECK(match_path(pattern, "/jobs/7/files/a/b%20c") == PathParameters{{"id", "7"}, {"name", "a/b c"}});
  CHECK(match_path(pattern, "/jobs/a%2Fb/files/") == PathParameters{{"id", "a/b"}, {"name", ""}});
  for (const char* path : {"/jobs//files/a", "/jobs/7/8/files/a", "/jobs/7", "/job/7/files/a"})
    CHECK(!match_path(pattern, path));
}

TEST(a_pattern_must_fit_the_whole_path) {
  CHECK(match_path("/metrics", "/metrics") == PathParameters{});
  CHECK(!match_path("/metrics", "/metrics/") && !match_path("/nodes/{name}", "/nodes/a/b"));
}
