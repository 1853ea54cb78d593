#include "service/formats/jsdl/jsdl.h"

#include <algorithm>

#include <fmt/format.h>

namespace besd {

namespace {

void read_identification(XmlElement identification, JobReading& reading) {
  JobSpec& spec = reading.spec;
  for (const XmlElement child : identification.children()) {
    const std::string_view name = in_space(child, ns::jsdl) ? child.name() : "";
    if (name == "JobName") {
      reading.findings.read_from(child, "name");
      reading.findings.text_once(child, spec.name);
    } else if (name == "JobProject") {
      reading.findings.read_from(child, fmt::format("projects.{}", spec.projects.size()));
      if (!child.trimmed_text().empty()) spec.projects.push_back(child.trimmed_text());
    } else if (name == "Description" || name == "JobAnnotation") {
      spec.notes.push_back(child.trimmed_text());
    } else {
      reading.findings.unread(child);
    }
  }
}

std::int64_t activity_named(XmlElement element, const std::string& text, XmlFindings& findings) {
  const auto id = parse_number<std::int64_t>(text);
  if (id.value_or(0) <= 0) findings.invalid(element, in_quotes(text) + " is not a job's id");
  return id.value_or(0);
}

// What ties a job to others. False for any other element.
bool read_relation(XmlElement element, JobReading& reading) {
  JobSpec& spec = reading.spec;
  XmlFindings& findings = reading.findings;
  const std::string text = element.trimmed_text();
  if (element.name() == "Array") {
    findings.read_from(element, "array");
    findings.text_once(element, spec.array);
    if (text.empty()) findings.invalid(element, "it needs indexes, such as 1-500");
  } else if (element.name() == "Held") {
    spec.starts_held = text.empty() || findings.boolean(element).value_or(false);
  } else if (element.name() == "Notify") {
    spec.notifies = text.empty() || findings.boolean(element).value_or(false);
  } else if (element.name() == "DependsOn") {
    const auto any_end = parse_boolean(element.attribute("anyEnd").value_or("false"));
    if (!any_end) findings.invalid(element, "its anyEnd is not true or false");
    spec.dependencies.push_back({activity_named(element, text, findings), any_end != true});
  } else if (element.name() == "InputFrom") {
    findings.read_from(element, fmt::format("handovers.{}", spec.handovers.size()));
    if (text.empty()) findings.invalid(element, "it needs a name or a pattern");
    spec.handovers.push_back(
        {activity_named(element, element.attribute("activity").value_or(""), findings), text});
  } else if (element.name() == "SameInputsAs") {
    spec.handovers.push_back({activity_named(element, text, findings)});
  } else if (element.name() == "Mends") {
    findings.read_from(element, "mends");
    spec.mends = activity_named(element, text, findings);
  } else if (element.name() == "Each") {
    findings.read_from(element, "table");
    if (!spec.table.empty()) findings.invalid(element, "a job has only one");
    if (text.empty()) findings.invalid(element, "it needs a table in CSV");
    spec.table = element.text();
  } else if (element.name() == "Retries") {
    findings.read_from(element, "retries");
    spec.retries = findings.whole_number(element, 0).value_or(0);
  } else if (element.name() == "Data") {
    findings.read_from(element, "data");
    spec.data.push_back({element.attribute("name").value_or(""), text});
  } else {
    return false;
  }
  return true;
}

void read_description(XmlElement description, JobReading& reading) {
  reading.findings.read_from(description, "job");
  std::vector<XmlElement> applications;
  bool has_resources = false;
  for (const XmlElement child : description.children()) {
    const std::string_view name = in_space(child, ns::jsdl) ? child.name() : "";
    if (name == "JobIdentification") {
      read_identification(child, reading);
    } else if (name == "Application") {
      applications.push_back(child);
    } else if (name == "Resources") {
      if (has_resources) reading.findings.invalid(child, "a job has only one");
      has_resources = true;
      reading.findings.read_from(child, "needs");
      read_resources(child, reading.spec, reading.findings);
    } else if (name == "DataStaging") {
      read_data_staging(child, reading);
    } else if (!in_space(child, ns::own) || !read_relation(child, reading)) {
      reading.findings.unread(child);
    }
  }
  // Last, since a parallel application's size can refer to the resources.
  for (const XmlElement application : applications) read_application(application, reading);
  if (applications.size() > 1) reading.findings.invalid(applications[1], "a job has only one");
}

}  // namespace

JobReading read_job(XmlElement definition) {
  const auto is_sweep = [](XmlElement child) { return in_space(child, ns::sweep); };
  return std::ranges::any_of(definition.children(), is_sweep) ? read_sweep(definition)
                                                              : read_one_job(definition);
}

JobReading read_one_job(XmlElement definition) {
  JobReading reading;
  if (!in_space(definition, ns::jsdl) || definition.name() != "JobDefinition") {
    reading.findings.invalid(definition,
                             fmt::format("expected jsdl:JobDefinition, in the namespace {}", ns::jsdl));
    return reading;
  }
  int descriptions = 0;
  for (const XmlElement child : definition.children()) {
    if (!in_space(child, ns::jsdl) || child.name() != "JobDescription") {
      reading.findings.unread(child);
      continue;
    }
    ++descriptions;
    if (descriptions == 1) read_description(child, reading);
  }
  mask_passwords(definition);
  if (descriptions != 1) reading.findings.invalid(definition, "it must hold exactly one JobDescription");
  return reading;
}

}  // namespace besd
