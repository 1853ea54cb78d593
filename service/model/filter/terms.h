// The one table of filter terms. The SOAP and JSON readers know no term by name: they walk this table, and
// refuse whatever is not in the table.
#pragma once

#include <map>

#include "service/model/filter/filter.h"

namespace besd {

// One use of a term, as a protocol has read the term.
struct TermValue {
  std::string text;
  std::map<std::string, std::string, std::less<>> parts;  // By TermPart::name.
  Requirements needs;                                     // For Spelling::needs.

  std::optional<std::string_view> part(std::string_view name) const;
};

// The type that OpenAPI gives a parameter.
enum class ValueType { text, count, flag };

struct TermPart {
  enum Place { attribute, child };

  Place place;
  std::string_view name;       // In XML.
  std::string_view parameter;  // In a URL. Empty if the part is spelt inside the term's own value.
  ValueType type = ValueType::text;
};

// How a term's value is written in a URL.
enum class Spelling {
  plain,
  comma_list,  // "a,b" uses the term twice.
  range,       // "10-20" gives the parts Start and End.
  needs,       // "cpus:8,mem:4G", which is a jsdl:Resources in XML.
};

struct FilterTerm {
  enum Space { draft, own };  // hpcp-af, or besd.
  enum About { activities, nodes };

  std::string_view name;
  Space space;
  About about;
  std::string_view parameter;  // Empty if a URL has only the term's parts, or nothing.
  // Throws std::runtime_error if the value is bad.
  void (*apply)(Filter& filter, const TermValue& value);
  ValueType type = ValueType::text;
  Spelling spelling = Spelling::plain;
  std::vector<TermPart> parts;
  bool once = false;
  bool false_means_absent = false;
  bool implied_in_url = false;  // Used, with no value, even if the URL does not name the term.
  // For a term that we read more freely than its schema does: the same value as the schema spells it.
  std::string (*schema_spelling)(const std::string& text) = nullptr;
};

const std::vector<FilterTerm>& filter_terms();

// Throws a Refusal that names the term if the value is bad.
void add_term(Filter& filter, const FilterTerm& term, TermValue value);

}  // namespace besd
