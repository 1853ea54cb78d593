// Tables as people and spreadsheets save them.
#include "service/model/activity/parameter_table.h"

#include <rapidcheck.h>

#include "tests/unit/support/unit.h"

namespace {

std::string table_as_read(std::string_view csv) {
  const ParameterTable table = ParameterTable::parse(csv);
  std::string text = join(table.names, "/");
  for (const Strings& row : table.rows) text += " " + join(row, "/");
  return text;
}

}  // namespace

TEST(every_spelling_of_a_table_gives_the_same_rows) {
  for (const char* csv : {
           "n,rate\n007,0.10\nb,\n",
           "\xEF\xBB\xBFn;rate\r\n007;0.10\r\nb;",
           "n\trate\r007\t0.10\rb\t\r",
           "n | rate\n007 | 0.10\nb |\n",
           "sep=;\nn;rate\n007;0.10\nb;\n",
           "\"n\",\"rate\"\n\"007\",\"0.10\"\n\"\",\"\"\n\"b\",\"\"\n",
           "Scan, March\n\nn;rate\n007;0.10\n\n\nb;\n",
           "Scan,,,\n,,,\n,n,rate,\n,007,0.10,\n,b,,\n,,,\n",
       })
    CHECK_TEXT(table_as_read(csv), "n/rate 007/0.10 b/");
}

TEST(values_in_a_table_stay_as_they_are) {
  CHECK_TEXT(table_as_read("a;Temp (K)\n1,5; x \n2,5;=1+1\n"), "a/Temp_K 1,5/ x  2,5/=1+1");
  CHECK_TEXT(table_as_read("size\n\"1,5\"\n5\" disk\n"), "size 1,5 5\" disk");
  CHECK_TEXT(table_as_read(",a\n0,x\n"), "row_label/a 0/x");
  CHECK_TEXT(table_as_read("command\nmake; make test\nls | wc\n"), "command make; make test ls | wc");
}

TEST(a_table_that_could_mean_two_things_names_the_cause) {
  for (const auto& [csv, cause] : std::vector<std::pair<const char*, const char*>>{
           {"1,2\n3,4\n", "line 1, column 1: '1' cannot name a variable"},
           {"a,b\n1,2,3\n", "line 2 has 3 values"},
           {"rate\n1,5\n", "line 2 has 2 values"},
           {",a,b\n,1,2\n0,1,2\n", "line 3: column 1 has a value, but no name"},
           {"weight, kg;n\n1,5;2\n", "two different characters could separate"},
           {"RANDOM\n1\n", "its own variable RANDOM"},
           {"a b,a-b\n1,2\n", "two columns are called a_b"},
           {"PATH,b\n1,2\n", "its own variable PATH"},
           {"a,b\n\"1,2\n", "line 2: a quote is never closed"},
           {"a,b\n", "only a header"},
           {"PK\x03\x04", "workbook"},
       })
    CHECK_HAS(error_of([text = csv] { ParameterTable::parse(text); }), cause);
}

TEST(a_tables_own_text_gives_the_same_table) {
  CHECK(rc::check([] {
    const auto value = rc::gen::container<std::string>(rc::gen::elementOf(std::string("a,;|\t\" \n")));
    ParameterTable table{.names = *rc::gen::element(Strings{"a"}, Strings{"a", "b", "c"})};
    table.rows = *rc::gen::nonEmpty(rc::gen::container<std::vector<Strings>>(
        rc::gen::suchThat(rc::gen::container<Strings>(table.names.size(), value),
                          [](const Strings& row) { return !trim(join(row, "")).empty(); })));
    RC_ASSERT(ParameterTable::parse(table.text()).rows == table.rows);
  }));
}
