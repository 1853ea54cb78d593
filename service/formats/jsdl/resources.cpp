// This file reads jsdl:Resources. Every child is a requirement, so a child that we do not know is refused.
#include <algorithm>
#include <cmath>
#include <limits>

#include <fmt/format.h>

#include "service/formats/jsdl/jsdl.h"
#include "service/formats/options/job_options.h"

namespace besd {

namespace {

constexpr double endless = std::numeric_limits<double>::infinity();
constexpr double most_counted = 1e7;
constexpr double largest_amount = 1e18;

// The least whole number of 1 or more in the interval.
std::optional<double> least_count_in(double from, double to) {
  const double count = std::max(1.0, std::ceil(from));
  if (count <= to) return count;
  return std::nullopt;
}

// The bytes that an interval asks for. "Up to X" asks for X, and a fractional start is rounded up.
std::optional<double> least_amount_in(double from, double to) {
  const bool only_upper_bound = from < 1 && to != endless;
  const double amount = only_upper_bound ? std::floor(to) : std::max(1.0, std::ceil(from));
  if (amount >= 1 && (amount <= to || from <= to)) return amount;
  return std::nullopt;
}

std::optional<double> parse_double(std::string_view text) {
  return parse_number<double>(text.starts_with('+') ? text.substr(1) : text);
}

class ResourceReader {
 public:
  ResourceReader(JobSpec& spec, XmlFindings& findings)
      : spec_(spec), needs_(spec.needs), findings_(findings) {}

  void read(XmlElement resources) {
    Strings seen;
    for (const XmlElement child : resources.children()) {
      const bool standard = in_space(child, ns::jsdl);
      if (standard && contains(seen, child.name())) {
        findings_.invalid(child, "it is given twice");
        continue;
      }
      bool known = false;
      if (standard) {
        known = read_range_element(child) || read_kind(child);
        if (known) seen.emplace_back(child.name());
      } else if (child.space() == ns::own) {
        known = read_own(child);
      }
      if (!known) findings_.unsupported(child, "this service cannot honour this requirement");
    }
    reconcile_counts(resources);
    std::ranges::sort(needs_.hosts);
  }

 private:
  double number(XmlElement element) {
    const std::string text = element.trimmed_text();
    const auto value = parse_double(text);
    if (value && !std::isnan(*value)) return *value;
    findings_.invalid(element,
                      in_quotes(text) + " is not a number; write it with a point and no unit, like 1.5e9");
    return 1;
  }

  // An exclusive bound becomes the next number in the direction of `inwards`.
  double bound(XmlElement element, double inwards) {
    const double value = number(element);
    const std::string text = element.attribute("exclusiveBound").value_or("false");
    const auto exclusive = parse_boolean(text);
    if (!exclusive)
      findings_.invalid(element, "its exclusiveBound " + in_quotes(text) + " is not true or false");
    return exclusive == true ? std::nextafter(value, inwards) : value;
  }

  double epsilon_of(XmlElement exact) {
    const std::string text = exact.attribute("epsilon").value_or("0");
    const auto value = parse_double(text);
    if (value && *value >= 0) return *value;
    findings_.invalid(exact, "its epsilon " + in_quotes(text) + " is not a number of 0 or more");
    return 0;
  }

  Range range(XmlElement element) {
    Range range;
    std::optional<double> upper;
    std::optional<double> lower;
    for (const XmlElement part : element.children()) {
      const XmlElement from = part.child("LowerBound");
      const XmlElement to = part.child("UpperBound");
      if (part.name() == "Exact") {
        const double value = number(part);
        const double epsilon = epsilon_of(part);
        range.intervals.emplace_back(value - epsilon, value + epsilon);
      } else if (part.name() == "UpperBoundedRange") {
        upper = bound(part, -endless);
      } else if (part.name() == "LowerBoundedRange") {
        lower = bound(part, endless);
      } else if (part.name() == "Range" && from && to) {
        range.intervals.emplace_back(bound(from, endless), bound(to, -endless));
      } else {
        findings_.invalid(
            part, "a range holds Exact, UpperBoundedRange, LowerBoundedRange, or Range with both bounds");
      }
    }
    // By the standard two bounds are a union, but where a union would accept everything, "between" is meant.
    if (upper && lower && *lower <= *upper) {
      range.intervals.emplace_back(*lower, *upper);
    } else {
      if (upper) range.intervals.emplace_back(-endless, *upper);
      if (lower) range.intervals.emplace_back(*lower, endless);
    }
    if (element.children().empty()) {
      const double bare = number(element);  // People leave out the Exact.
      range.intervals.emplace_back(bare, bare);
    }
    return range;
  }

  // The least that the range asks for, either as an amount of bytes or as a count.
  MaybeCount least(XmlElement element, const Range& range, bool amount) {
    double best = endless;
    for (const auto& [from, to] : range.intervals) {
      const auto candidate = amount ? least_amount_in(from, to) : least_count_in(from, to);
      if (candidate) best = std::min(best, *candidate);
    }
    const double ceiling = amount ? largest_amount : most_counted;
    if (best != endless) return static_cast<Count>(std::min(best, ceiling));
    findings_.invalid(element, "it accepts no whole number of 1 or more");
    return std::nullopt;
  }

  bool read_range_element(XmlElement element) {
    using Field = MaybeCount Requirements::*;
    static const std::map<std::string_view, Field> counts{
        {"TotalCPUCount", &Requirements::processors},
        {"IndividualCPUCount", &Requirements::processors_per_node},
        {"TotalResourceCount", &Requirements::nodes}};
    static const std::map<std::string_view, Field> amounts{
        {"IndividualPhysicalMemory", &Requirements::memory_per_node},
        {"TotalPhysicalMemory", &Requirements::memory},
        {"IndividualVirtualMemory", &Requirements::virtual_memory_per_node},
        {"TotalVirtualMemory", &Requirements::virtual_memory}};
    const std::string_view name = element.name();
    if (counts.contains(name)) {
      const Range accepted = range(element);
      const Field field = counts.at(name);
      needs_.*field = least(element, accepted, /*amount=*/false);
      count_ranges_[name] = accepted;
    } else if (amounts.contains(name)) {
      const Range accepted = range(element);
      const Field field = amounts.at(name);
      // "At least 0" asks for nothing.
      const bool accepts_anything = accepted.accepts(0) && accepted.accepts(endless);
      if (!accepts_anything) needs_.*field = least(element, accepted, /*amount=*/true);
    } else if (name == "IndividualCPUSpeed") {
      needs_.processor_hz = range(element);
    } else if (name == "IndividualNetworkBandwidth") {
      needs_.network_bits_per_second = range(element);
    } else if (name == "IndividualCPUTime" || name == "TotalCPUTime") {
      double most = 0;
      for (const auto& interval : range(element).intervals) most = std::max(most, interval.second);
      if (most <= 0) findings_.invalid(element, "it allows no time");
      if (most < largest_amount) spec_.tighten_limit("cpu", static_cast<Count>(std::ceil(most)));
    } else {
      return false;
    }
    return true;
  }

  // Reads the one text that an element holds at the end of a path of children.
  void read_leaf(XmlElement element, std::string_view leaf, std::string& target) {
    for (const XmlElement child : element.children()) {
      if (child.name() == leaf) {
        findings_.text_once(child, target);
      } else {
        findings_.unsupported(child, "this service cannot honour this requirement");
      }
    }
    if (target.empty()) findings_.invalid(element, fmt::format("it has no {}", leaf));
  }

  bool read_kind(XmlElement element) {
    if (element.name() == "CandidateHosts") {
      for (const XmlElement host : element.children()) {
        if (host.name() != "HostName") findings_.unread(host);
        // Schedulers know nodes by their short names.
        const std::string name = lower(host.trimmed_text());
        needs_.hosts.push_back(name);
        if (contains(name, ".")) needs_.hosts.emplace_back(split(name, ".")[0]);
      }
      if (needs_.hosts.empty()) findings_.invalid(element, "it has no HostName");
    } else if (element.name() == "ExclusiveExecution") {
      needs_.exclusive = findings_.boolean(element).value_or(false);
    } else if (element.name() == "CPUArchitecture") {
      read_leaf(element, "CPUArchitectureName", needs_.architecture);
      needs_.architecture = lower(needs_.architecture);
    } else if (element.name() == "OperatingSystem") {
      read_operating_system(element);
    } else {
      return false;
    }
    return true;
  }

  void read_operating_system(XmlElement element) {
    for (const XmlElement child : element.children()) {
      if (child.name() == "OperatingSystemType") {
        read_leaf(child, "OperatingSystemName", needs_.os);
      } else if (child.name() == "OperatingSystemVersion") {
        findings_.text_once(child, needs_.os_version);
      } else if (child.name() != "Description") {
        findings_.unsupported(child, "this service cannot honour this requirement");
      }
    }
  }

  // Each element is kept as the option of sbatch that means the same.
  bool read_scheduler_option(XmlElement element) {
    const JobOption* known = option_of_element(element.name());
    const bool is_passed_on = known != nullptr && known->has(JobOption::is_passed_on);
    if (!is_passed_on && element.name() != "SchedulerOption") return false;
    std::string text;
    if (is_passed_on && std::holds_alternative<unsigned JobOptions::*>(known->member)) {
      text = std::to_string(findings_.whole_number(element, 1).value_or(1));
    } else {
      findings_.text_once(element, text);
      if (text.empty()) findings_.invalid(element, "it is empty");
    }
    Strings& options = spec_.scheduler_options;
    findings_.read_from(element, fmt::format("scheduler_options.{}", options.size()));
    if (is_passed_on) {
      // In a heterogeneous job, such an element is about the first component.
      options.insert(std::ranges::find(options, ":"), fmt::format("--{}={}", known->sbatch, text));
    } else {
      options.push_back(std::move(text));
    }
    return true;
  }

  bool read_own(XmlElement element) {
    if (element.name() == "Resource") {
      findings_.read_from(element, fmt::format("needs.resources.{}", needs_.resources.size()));
      Resource resource{element.attribute("kind").value_or(""), element.attribute("model").value_or(""),
                        findings_.whole_number(element, 0).value_or(0)};
      for (const auto& attribute : element.plain_attributes()) {
        if (lower(attribute.first) != "kind" && lower(attribute.first) != "model")
          findings_.unsupported(element, "the attribute " + attribute.first + " is not known");
      }
      if (resource.count > 0) needs_.resources.push_back(std::move(resource));
    } else if (element.name() == "Trait") {
      findings_.read_from(element, fmt::format("needs.traits.{}", needs_.traits.size()));
      findings_.text_once(element, needs_.traits.emplace_back());
    } else if (element.name() == "Partition") {
      std::string named;
      findings_.text_once(element, named);
      if (!needs_.partition.empty() && !named.empty()) needs_.partition += ",";
      needs_.partition += named;
    } else if (element.name() == "Requeue") {
      spec_.requeue = element.trimmed_text().empty() || findings_.boolean(element).value_or(false);
    } else {
      return read_scheduler_option(element);
    }
    return true;
  }

  // Finds the smallest numbers of nodes and of processors on each that all three ranges accept.
  void reconcile_counts(XmlElement resources) {
    if (!needs_.processors || (!needs_.nodes && !needs_.processors_per_node)) return;
    const auto accepts = [&](std::string_view name, Count value) {
      return !count_ranges_.contains(name) || count_ranges_.at(name).accepts(static_cast<double>(value));
    };
    const Count least_nodes = needs_.nodes.value_or(1);
    const Count least_each = needs_.processors_per_node.value_or(1);
    const Count least_total = std::max(*needs_.processors, least_nodes * least_each);
    const auto share_among = [&](Count parts) { return (least_total + parts - 1) / parts; };
    // With no count for each node, the scheduler may spread the processors unevenly.
    if (!needs_.processors_per_node && accepts("TotalCPUCount", least_total)) {
      needs_.processors = least_total;
      return;
    }
    // Each layout is a number of nodes, and the processors on each.
    const std::pair smallest_nodes(share_among(least_each), least_each);
    const std::pair fewest_nodes(least_nodes, share_among(least_nodes));
    for (const auto& [nodes, each] : {smallest_nodes, fewest_nodes}) {
      if (accepts("TotalResourceCount", nodes) && accepts("IndividualCPUCount", each) &&
          accepts("TotalCPUCount", nodes * each)) {
        needs_.nodes = nodes;
        needs_.processors_per_node = each;
        needs_.processors = nodes * each;
        return;
      }
    }
    findings_.invalid(
        resources, "TotalResourceCount times IndividualCPUCount gives no number that TotalCPUCount accepts");
  }

  JobSpec& spec_;
  Requirements& needs_;
  XmlFindings& findings_;
  std::map<std::string_view, Range> count_ranges_;
};

}  // namespace

void read_resources(XmlElement resources, JobSpec& spec, XmlFindings& findings) {
  ResourceReader(spec, findings).read(resources);
}

}  // namespace besd
