#include "service/model/activity/findings.h"

#include <algorithm>

#include "service/model/activity/refusal.h"

namespace besd {

void Findings::add(Finding::Kind kind, Origin origin, std::string message) {
  constexpr std::ptrdiff_t most_of_a_kind = 100;
  if (std::ranges::count(all_, kind, &Finding::kind) >= most_of_a_kind) return;
  all_.push_back({kind, origin.line, std::move(origin.element), std::move(message)});
}

void Findings::add_about(const std::string& field, Finding::Kind kind, std::string message) {
  const auto noted = origins_.find(field);
  add(kind, noted != origins_.end() ? noted->second : Origin{0, field}, std::move(message));
}

void Findings::rename_elements(const std::function<std::string(const std::string& element)>& new_name) {
  for (Finding& finding : all_) finding.element = new_name(finding.element);
  for (auto& [field, origin] : origins_) origin.element = new_name(origin.element);
}

Strings Findings::texts(Finding::Kind kind) const {
  Strings texts;
  for (const Finding& finding : all_) {
    if (finding.kind == kind) texts.push_back(finding.text());
  }
  return texts;
}

bool Findings::forbid_the_job() const {
  return std::ranges::any_of(all_, [](const Finding& finding) { return finding.kind != Finding::ignored; });
}

void Findings::refuse_if_any() const {
  Strings invalid_elements;
  for (const Finding& finding : all_) {
    if (finding.kind == Finding::invalid) invalid_elements.push_back(finding.element);
  }
  const Strings features = texts(Finding::unsupported);
  Strings problems = texts(Finding::invalid);
  problems.insert(problems.end(), features.begin(), features.end());
  if (!invalid_elements.empty()) throw Refusal(Refusal::invalid, join(problems, "; "), invalid_elements);
  if (!features.empty()) throw Refusal(Refusal::unsupported, join(problems, "; "), features);
}

}  // namespace besd
