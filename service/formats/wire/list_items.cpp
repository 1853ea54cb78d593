#include "service/formats/wire/list_items.h"

#include "common/failure.h"
#include "service/formats/wire/summary_attributes.h"
#include "service/formats/xml/document.h"

namespace besd {

namespace {

constexpr const char* reference_tag = "bes:ActivityReference";

SoapContext& specimen_context() {
  thread_local SoapContext context;
  context.reset();
  return context;
}

void append_attribute_value(std::string& text, const std::string& value) { append_xml_escaped(text, value); }
void append_attribute_value(std::string& text, bool value) { text += value ? "true" : "false"; }
void append_attribute_value(std::string& text, std::integral auto value) { append_number(text, value); }

bool skip(std::string_view& text, std::string_view expected) {
  if (!text.starts_with(expected)) return false;
  text.remove_prefix(expected.size());
  return true;
}

// Up to the first such character, which stays. Nothing if there is none.
std::optional<std::string_view> take_until(std::string_view& text, char end) {
  const size_t size = text.find(end);
  if (size == std::string_view::npos) return std::nullopt;
  const std::string_view taken = text.substr(0, size);
  text.remove_prefix(size);
  return taken;
}

// Each is false unless the text is as append_attribute_value would have written it.
bool parse_attribute(std::string_view text, std::optional<std::string>& value) {
  std::string& plain = value.emplace();
  while (const auto before = take_until(text, '&')) {
    plain += *before;
    const auto digits = skip(text, "&#") ? take_until(text, ';') : std::nullopt;
    const auto code = parse_number<std::int8_t>(digits.value_or(""));
    if (!code) return false;
    plain += static_cast<char>(*code);
    text.remove_prefix(1);
  }
  plain += text;
  return true;
}

bool parse_attribute(std::string_view text, std::optional<bool>& value) {
  value = parse_boolean(text);
  return value.has_value();
}

template <std::integral Number>
bool parse_attribute(std::string_view text, std::optional<Number>& value) {
  value = parse_number<Number>(text);
  return value.has_value();
}

}  // namespace

std::string take_through(std::string& text, std::string_view marker) {
  const size_t start = text.find(marker);
  if (start == std::string::npos) fail("gSOAP did not write {}, so the lists have no place", marker);
  const size_t end = start + marker.size();
  std::string head = text.substr(0, end);
  text.erase(0, end);
  return head;
}

NodeStencils::Form node_xml_form() {
  const auto write = [](const NodeView& node) {
    SoapContext& context = specimen_context();
    return context.fragment(*node_to_wire(context, node), "bes:ContainedResource",
                            "bes:BasicResourceAttributesDocumentType");
  };
  // The context's double_format.
  return {write, [](std::string& text, double number) {
            append_number(text, number, std::chars_format::general, 15);
          }};
}

ReferenceText::ReferenceText(const std::string& address) : address_(address) {
  SoapContext& context = specimen_context();
  WireReference* specimen = reference_to_wire(context, address, "?");
  after_bare_id_ = context.fragment(*specimen, reference_tag);
  before_id_ = take_through(after_bare_id_, "<besd:ActivityId>");
  after_bare_id_.erase(0, 1);

  specimen->Metadata = summary_to_wire(context, Activity{});
  after_attributes_ = context.fragment(*specimen, reference_tag).substr(before_id_.size() + 1);
  before_attributes_ = take_through(after_attributes_, "<besd:Summary");
  after_attributes_.erase(0, after_attributes_.rfind('"') + 1);
}

void ReferenceText::append_bare(std::string& text, ActivityId id) const {
  text += before_id_;
  append_number(text, id);
  text += after_bare_id_;
}

void ReferenceText::append(std::string& text, const Activity& activity) const {
  text += before_id_;
  append_number(text, activity.id);
  text += before_attributes_;
  for_each_public_field([&](const auto& field) {
    const auto value = public_value(field.of(activity));
    // The schema requires those that are not optional in gSOAP's type.
    constexpr bool is_required =
        std::is_same_v<decltype(field.in_summary(std::declval<besd__SummaryType&>())), std::string&>;
    if (!value && !is_required) return;
    text.append(" ").append(field.name).append("=\"");
    if (value) append_attribute_value(text, *value);
    text += '"';
  });
  text += after_attributes_;
}

void ReferenceText::append(std::string& text, const Activity& activity, const JobWaste& waste) const {
  SoapContext& context = specimen_context();
  WireReference* reference = reference_to_wire(context, address_, std::to_string(activity.id));
  reference->Metadata = summary_to_wire(context, activity);
  reference->Metadata->besd__Waste = waste_to_wire(context, waste);
  text += context.fragment(*reference, reference_tag);
}

std::optional<Activity> ReferenceText::read_one(std::string_view& text) const {
  if (!skip(text, before_id_)) return std::nullopt;
  const auto id = parse_number<ActivityId>(take_until(text, '<').value_or(""));
  if (!id || !skip(text, before_attributes_)) return std::nullopt;
  Activity activity{.id = *id};
  bool is_as_expected = true;
  for_each_public_field([&](const auto& field) {
    decltype(public_value(field.of(activity))) value;
    std::string_view rest = text;
    if (!skip(rest, " ") || !skip(rest, field.name) || !skip(rest, "=\"")) return;
    const auto spelling = take_until(rest, '"');
    is_as_expected = is_as_expected && spelling && parse_attribute(*spelling, value);
    if (!is_as_expected) return;
    read_attribute(value, field.of(activity));
    text = rest.substr(1);
  });
  if (!is_as_expected || !skip(text, after_attributes_)) return std::nullopt;
  if (activity.has_ended()) activity.phase = Phase::ended;
  return activity;
}

std::optional<std::vector<Activity>> ReferenceText::take_from(std::string& reply) {
  const std::string opening = fmt::format("<{}><wsa:Address>", reference_tag);
  const size_t start = reply.find(opening);
  if (start == std::string::npos) return std::nullopt;
  std::string_view rest = std::string_view(reply).substr(start);
  std::string_view from_address = rest.substr(opening.size());
  const ReferenceText form(std::string(take_until(from_address, '<').value_or("")));

  std::vector<Activity> activities;
  activities.reserve(rest.size() / (form.before_id_.size() + form.before_attributes_.size() +
                                    form.after_attributes_.size()));
  while (rest.starts_with(opening)) {
    std::optional<Activity> activity = form.read_one(rest);
    if (!activity) return std::nullopt;
    activities.push_back(std::move(*activity));
  }
  if (contains(rest, reference_tag)) return std::nullopt;
  reply.erase(start, rest.data() - reply.data() - start);
  return activities;
}

}  // namespace besd
