#include "common/uri.h"

#include "tests/unit/support/unit.h"

TEST(a_uri_comes_apart_and_keeps_its_spelling_without_the_password) {
  const Uri uri = Uri::parse("FTP://ann%40lab:p@ss%2F@Data.Example.org:2121/a%20b/../c");
  CHECK_TEXT(join({uri.scheme, uri.user, uri.password.value_or("none"), uri.host}, " "),
             "ftp ann@lab p@ss/ data.example.org");
  CHECK_TEXT(uri.without_password, "FTP://ann%40lab@Data.Example.org:2121/a%20b/../c");
  const Uri raw = Uri::parse("ftp://ann@lab:secret@example.org/f");
  CHECK_TEXT(raw.without_password, "ftp://ann@lab@example.org/f");
  CHECK_TEXT(raw.masked, "ftp://ann@lab:********@example.org/f");
  CHECK_TEXT(Uri::parse("http://[2001:DB8::1]:80/x").host, "2001:db8::1");
  CHECK(!Uri::parse("http://ann@example.org/a:b@c").password);
}

TEST(a_malformed_uri_has_a_problem_and_still_a_scheme) {
  const Uri uri = Uri::parse("ftp://ann:pass/word@example.org/f");
  CHECK_TEXT(uri.scheme, "ftp");
  CHECK_HAS(uri.problem, "write '/' as %2F");
  CHECK_HAS(Uri::parse("http:/ann:secret@example.org/f").problem, "two slashes");
}
