#include "client/clusters/offers.h"

#include <iostream>

#include "client/output.h"
#include "common/failure.h"
#include "service/formats/jsdl/jsdl.h"
#include "service/formats/json/json_view.h"
#include "service/formats/xml/document.h"

namespace besd {

namespace {

// The name of the first of besd's own elements, which another service would be free to pass over.
std::string first_own_element(XmlElement element) {
  if (element.space() == ns::own) return std::string(element.name());
  for (const XmlElement child : element.children()) {
    if (std::string name = first_own_element(child); !name.empty()) return name;
  }
  return "";
}

// Reading a job masks its passwords for staging.
std::string without_passwords(const std::string& jsdl) {
  if (!contains(jsdl, "DataStaging")) return jsdl;
  const XmlDocument job(jsdl);
  read_job(job.root());
  return job.root().serialise();
}

Count bytes_among(const std::map<std::string, Count>& sizes, const Strings* names) {
  Count bytes = 0;
  for (const auto& [name, size] : sizes) {
    if (names == nullptr || contains(*names, name)) bytes += size;
  }
  return bytes;
}

// All that one cluster's thread needs.
struct Question {
  std::string jsdl;
  PreviewOptions options;
  std::string plain_jsdl;
  std::string needs_besd;
};

Offer plain_offer(RemoteService& service, const Question& question) {
  if (!question.needs_besd.empty())
    return {.refusal = "it is not besd, and " + question.needs_besd, .is_plain = true};
  return {.refusal = plain_refusal(service.attributes(basic_filter(false, true)), question.plain_jsdl),
          .is_plain = true};
}

// besd is asked first, so that it costs one request.
Offer offer_of(RemoteService& service, const Question& question) {
  try {
    Offer offer{.preview = service.preview(question.jsdl, question.options)};
    const std::optional<Verdict>& verdict = offer.preview.verdict;
    if (verdict && verdict->when == When::never) offer.refusal = offer.preview.why_never;
    return offer;
  } catch (const Unreachable&) {
    throw;
  } catch (const std::runtime_error& error) {
    if (!service.is_besd()) return plain_offer(service, question);
    const bool is_too_old = contains(error.what(), "PreviewActivity");
    return {.refusal = is_too_old ? "its besd is too old to be compared; ask for an upgrade" : error.what()};
  }
}

// The lower, the better.
std::tuple<int, Count, bool, double> standing_of(const Offer& offer) {
  enum Class { now, known_wait, unknown_wait, scheduler_away, plain, passed_over };
  const Preview& preview = offer.preview;
  const double load = preview.load.value_or(std::numeric_limits<double>::infinity());
  if (!offer.refusal.empty()) return {passed_over, 0, false, 0};
  if (offer.is_plain) return {plain, 0, false, 0};
  if (preview.scheduler && !preview.scheduler->reachable) return {scheduler_away, 0, false, 0};
  if (offer.fits_now()) return {now, 0, !offer.has_inputs, load};
  if (preview.verdict && preview.verdict->wait)
    return {known_wait, preview.verdict->wait->likely, !offer.has_inputs, load};
  return {unknown_wait, 0, false, load};
}

std::string load_text(const Preview& preview) {
  return preview.load ? fmt::format("{:.0f}%", 100 * *preview.load) : "";
}

std::string when_text(const Offer& offer) {
  if (offer.preview.verdict) return name_of(offer.preview.verdict->when);
  return offer.refusal.empty() ? "unknown" : "";
}

Json offer_json(const Offer& offer) {
  Json out = preview_json(offer.preview);
  out.erase("storedContents");
  out.erase("storedData");
  out["cluster"] = offer.cluster->name();
  out["hasInputs"] = offer.has_inputs;
  out[offer.refusal.empty() ? "why" : "passedOver"] = offer.prospects();
  return out;
}

}  // namespace

bool Offer::fits_now() const {
  return refusal.empty() && preview.verdict && preview.verdict->when == When::now;
}

std::string Offer::prospects() const {
  if (!refusal.empty()) return refusal;
  if (is_plain) return "it does not have the Advanced Filter, so the wait is unknown";
  if (preview.scheduler && !preview.scheduler->reachable) return "its Slurm is not answering";
  if (preview.verdict && preview.verdict->wait)
    return "the job would wait " + explain(*preview.verdict->wait);
  std::string text = "only Slurm can tell when the job fits";
  if (preview.verdict) text = fits_now() ? "the job fits now" : "the job would wait for an unknown time";
  if (has_inputs) text += ", its inputs are there";
  return preview.load ? fmt::format("{}, and the load is {}", text, load_text(preview)) : text;
}

std::string plain_refusal(const FilterReply& attributes, const std::string& jsdl) {
  if (!attributes.accepting) return "it is not accepting new jobs";
  const XmlDocument job(jsdl);
  if (const std::string own = first_own_element(job.root()); !own.empty())
    return fmt::format("it is not besd, and the job needs besd:{}", own);
  const Requirements needs = read_job(job.root()).spec.needs;
  const auto may_have = [&](MaybeCount Inventory::* figure, Count wanted) {
    const bool are_all_listed =
        !attributes.nodes.empty() && attributes.nodes.size() >= attributes.total_nodes;
    if (!are_all_listed) return (attributes.cluster.description.*figure).value_or(wanted) >= wanted;
    Count total = 0;
    for (const NodeView& node : attributes.nodes) total += (node.description.*figure).value_or(wanted);
    return total >= wanted;
  };
  if (!may_have(&Inventory::processors, needs.total_processors())) return "it has too few processors";
  return may_have(&Inventory::memory_bytes, needs.memory_on_one_node()) ? "" : "it has too little memory";
}

std::vector<Offer> collect_offers(const ClusterList& clusters, const Enquiry& enquiry,
                                  Round::Patience patience) {
  Strings digests;
  for (const auto& [digest, size] : enquiry.contents) digests.push_back(digest);
  const auto question_for = [&](const Cluster& cluster) {
    Question question{.options = {digests, enquiry.asks_scheduler, enquiry.key},
                      .needs_besd = enquiry.needs_besd};
    if (cluster.has_settings()) question.jsdl = without_passwords(enquiry.jsdl_for(cluster.settings()));
    if (cluster.has_settings() && enquiry.needs_besd.empty())
      question.plain_jsdl = enquiry.plain_jsdl_for(cluster.settings());
    return [question = std::move(question)](RemoteService& service) { return offer_of(service, question); };
  };
  auto answers = ask_each<Offer>(clusters, question_for, patience);

  const Count all_bytes = bytes_among(enquiry.contents, nullptr) + bytes_among(enquiry.data, nullptr);
  std::vector<Offer> offers;
  for (size_t i = 0; i < clusters.size(); ++i) {
    Offer& offer =
        offers.emplace_back(std::move(answers[i]).value_or(Offer{.refusal = clusters[i]->problem}));
    offer.cluster = clusters[i];
    const Count stored = bytes_among(enquiry.contents, &offer.preview.stored_contents) +
                         bytes_among(enquiry.data, &offer.preview.stored_data);
    offer.has_inputs = stored > 0 && 2 * stored >= all_bytes;
  }
  std::ranges::stable_sort(offers, {}, standing_of);
  return offers;
}

std::string why_chosen(const Offer& chosen, const std::vector<Offer>& all) {
  const auto is_rival = [&](const Offer& offer) {
    return offer.cluster != chosen.cluster && offer.refusal.empty();
  };
  const auto rival = std::ranges::find_if(all, is_rival);
  std::string text = fmt::format("chose {}: {}", chosen.cluster->name(), chosen.prospects());
  if (rival == all.end()) return text;
  return fmt::format("{}; at {}, {}", text, rival->cluster->name(), rival->prospects());
}

void print_comparison(const std::vector<Offer>& offers, bool json) {
  const bool has_choice = offers.front().refusal.empty();
  if (json) {
    Json out{{"clusters", Json::array()}};
    for (const Offer& offer : offers) out["clusters"].push_back(offer_json(offer));
    if (has_choice) out["cluster"] = offers.front().cluster->name();
    if (!has_choice) out["error"] = "no cluster can take the job";
    std::cout << json_text(out) << '\n';
    return;
  }
  Table table({"CLUSTER", "FITS", "EXPECTED WAIT", ">LOAD", "HAS INPUTS", "CHOICE"});
  for (const Offer& offer : offers) {
    const std::optional<Verdict>& verdict = offer.preview.verdict;
    std::string choice = &offer == &offers.front() ? "chosen" : "";
    const bool needs_words = !verdict || (verdict->when == When::later && !verdict->wait);
    if (needs_words)
      choice += (choice.empty() ? "" : "; ") + (verdict ? explain(*verdict) : offer.prospects());
    if (!offer.refusal.empty()) choice = "passed over: " + offer.refusal;
    table.add({offer.cluster->name(), when_text(offer),
               verdict && verdict->wait ? explain(*verdict->wait) : "", load_text(offer.preview),
               offer.has_inputs ? "yes" : "", choice});
  }
  table.print();
}

}  // namespace besd
