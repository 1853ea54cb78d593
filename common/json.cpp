#include "common/json.h"

#include <set>

#include "common/failure.h"
#include "common/text.h"

namespace besd {

namespace {

// Reads input without keeping the values, and stops when the input nests too deeply. The parser's own
// callback could do this, but takes quadratic time.
class DepthCheck : public Json::json_sax_t {
 public:
  bool start_object(size_t /*size*/) override { return descend(); }
  bool start_array(size_t /*size*/) override { return descend(); }
  bool end_object() override { return ascend(); }
  bool end_array() override { return ascend(); }

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool key(string_t& /*name*/) override { return true; }
  bool parse_error(size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override {
    // The parser's message, less the error code at the start and the quoted input at the end.
    const std::string_view words = error.what();
    problem = split(words.substr(words.find("] ") + 2), "; last read")[0];
    return false;
  }

  std::string problem = "it nests too deeply";

 private:
  static constexpr int deepest = 15;

  bool descend() {
    ++depth_;
    return depth_ <= deepest;
  }
  bool ascend() {
    --depth_;
    return true;
  }

  int depth_ = 0;
};

// The parser itself would keep only the last of two members with one name.
class RepeatCheck final : public DepthCheck {
 public:
  bool start_object(size_t size) override {
    names_.emplace_back();
    return DepthCheck::start_object(size);
  }
  bool end_object() override {
    names_.pop_back();
    return DepthCheck::end_object();
  }
  bool key(string_t& name) override {
    if (names_.back().insert(name).second) return true;
    problem = in_quotes(name) + " is given twice";
    return false;
  }

 private:
  std::vector<std::set<std::string>> names_;
};

class Walker final : public DepthCheck {
 public:
  explicit Walker(const TakeJsonValue& take) : take_(take) {}

  bool start_object(size_t size) override {
    give(Json());
    path_.emplace_back();
    return DepthCheck::start_object(size);
  }
  bool end_object() override {
    path_.pop_back();
    return DepthCheck::end_object();
  }
  bool key(string_t& name) override {
    path_.back() = name;
    return true;
  }
  bool boolean(bool value) override { return give(value); }
  bool number_integer(number_integer_t value) override { return give(value); }
  bool number_unsigned(number_unsigned_t value) override { return give(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return give(value); }
  bool string(string_t& value) override {
    text_.get_ref<std::string&>() = value;
    return give(text_);
  }

 private:
  bool give(const Json& value) {
    take_(path_, value);
    return true;
  }

  const TakeJsonValue& take_;
  Strings path_;
  Json text_ = "";  // Reused, so that a string takes no new memory.
};

// Through the base class, the parser is compiled once for all its readers.
bool feed(Json::json_sax_t& reader, std::string_view bytes,
          Json::input_format_t format = Json::input_format_t::json) {
  return Json::sax_parse(bytes, &reader, format);
}

}  // namespace

std::string json_text(const Json& value, int indent) {
  std::string text = value.dump(indent, ' ', false, Json::error_handler_t::replace);
  return with_terminal_commands_escaped(std::move(text), "\\u{:04x}");
}

Json parse_json(std::string_view text) { return Json::parse(text); }

Json parse_shallow(std::string_view bytes, Json::input_format_t format) {
  DepthCheck check;
  if (!feed(check, bytes, format)) return Json::value_t::discarded;
  if (format == Json::input_format_t::cbor) return Json::from_cbor(bytes);
  return Json::parse(bytes);
}

void walk_json(std::string_view text, const TakeJsonValue& take) {
  Walker walker(take);
  if (!feed(walker, text)) fail("the text is not JSON: {}", shortened(clean_text(walker.problem), 300));
}

Json parse_request_object(std::string_view text) {
  RepeatCheck check;
  if (!feed(check, text)) fail("{}", shortened(clean_text(check.problem), 300));
  Json object = Json::parse(text);
  if (!object.is_object()) fail("it must be a JSON object");
  return object;
}

std::string pack(const Json& value) {
  std::string bytes;
  Json::to_cbor(value, bytes);
  return bytes;
}

Json unpack(std::string_view bytes) { return Json::from_cbor(bytes); }

}  // namespace besd
