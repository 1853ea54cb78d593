// The reverse of public_value, for each type of field.
#pragma once

#include "service/formats/wire/convert.h"
#include "service/model/activity/activity_fields.h"

namespace besd {

using MaybeText = std::optional<std::string>;
inline void read_attribute(const MaybeText& text, std::string& field) { field = text.value_or(""); }
inline void read_attribute(const MaybeText& text, State& field) { field = state_named(text.value_or("")); }
inline void read_attribute(const MaybeText& text, std::optional<Time>& field) {
  field = parse_time(text.value_or(""));
}
inline void read_attribute(const MaybeText& text, Time& field) {
  field = parse_time(text.value_or("")).value_or(Time());
}
// The wire does not give an owner's kind. Any but "account" shows the name.
inline void read_attribute(const MaybeText& text, Owner& field) {
  if (text) field = {Owner::Kind::login, *text};
}
inline void read_attribute(const MaybeText& text, Phase& field) {
  for (const Phase phase : {Phase::staging_in, Phase::executing, Phase::staging_out}) {
    if (text == sub_state_of(phase)) field = phase;
  }
}
inline void read_attribute(const std::optional<bool>& flag, bool& field) { field = flag.value_or(false); }
template <std::integral WireNumber>
void read_attribute(const std::optional<WireNumber>& seconds, std::optional<Duration>& field) {
  if (seconds) field = from_seconds(*seconds);
}
template <std::integral WireNumber, std::integral Number>
void read_attribute(const std::optional<WireNumber>& number, std::optional<Number>& field) {
  field = number;
}

}  // namespace besd
