#include <fmt/format.h>
#include <rapidcheck.h>

#include "common/clock.h"
#include "common/json.h"
#include "service/formats/xml/document.h"
#include "service/model/activity/needs_text.h"
#include "tests/unit/support/unit.h"

TEST(any_bytes_become_text_that_xml_carries) {
  CHECK(rc::check([](const std::string& bytes) {
    const XmlDocument document("<a b=\"" + xml_escaped(bytes) + "\">" + xml_escaped(bytes) + "</a>");
    RC_ASSERT(document.root().text() == clean_text(bytes));
    RC_ASSERT(printable(bytes).find_first_of("\n\r\x1b") == std::string::npos);
  }));
  CHECK_TEXT(clean_text("計算 \xED\xA0\x80"), "計算 \uFFFD\uFFFD\uFFFD");
}

TEST(times_have_zones_and_impossible_dates_are_refused) {
  CHECK(parse_time("1970-01-01T01:00:01.25+01:00") == Time(1250ms));
  CHECK_TEXT(format_time(parse_time("2024-02-29T23:59:59").value()), "2024-02-29T23:59:59Z");
  for (const char* bad :
       {"2026-13-45T00:00:00Z", "2026-02-29T00:00:00", "2026-01-01", "2026-01-01T00:00:00+1"})
    CHECK(!parse_time(bad));
}

TEST(sizes_and_durations_as_people_type_them) {
  CHECK(parse_size("1.5 gib") == 3U << 29 && parse_size("512M") == 512U << 20);
  CHECK(parse_duration("1h30m") == 5400 && parse_duration("01:30:00") == 5400 && parse_duration("90") == 90);
  CHECK_HAS(error_of([] { parse_size("4096"); }), "unit");
  CHECK_HAS(error_of([] { parse_duration("10:"); }), "not a length of time");
  CHECK(parse_duration("10:00") == 600 && parse_duration("1-00:00:30") == 86430);
}

TEST(nothing_that_a_terminal_obeys_is_left_in_text_or_json) {
  for (const char32_t code : {0x9BU, 0x61CU, 0x200FU, 0x2028U, 0x202EU, 0x2066U}) {
    const std::string escaped = fmt::format("\"a\\u{:04x}b\"", std::uint32_t{code});
    const auto text = Json::parse(escaped).get<std::string>();
    CHECK_TEXT(json_text(text), escaped);
    CHECK(std::ranges::all_of(printable(text), [](char c) { return c >= ' ' && c <= '~'; }));
  }
  CHECK_TEXT(printable("Jörg שלום"), "Jörg שלום");
}

TEST(a_long_text_loses_its_middle_and_no_half_of_a_character) {
  CHECK_TEXT(shortened("short", 15), "short");
  CHECK_TEXT(shortened("öööööööööö", 15), "öö ... öö");
}
