// What each cluster would do with a job, and which of them is best.
#pragma once

#include "client/clusters/clusters.h"

namespace besd {

// A job, as the clusters are asked about it.
struct Enquiry {
  std::function<std::string(const ClientSettings& site)> jsdl_for;
  std::function<std::string(const ClientSettings& site)> plain_jsdl_for;  // For a service that is not besd.
  std::map<std::string, Count> contents;  // The sizes of the largest inputs, by their digests.
  std::map<std::string, Count> data;      // The same for data sets, by their ids.
  std::string key;
  bool asks_scheduler = false;
  // Why no service but besd can take the job. Empty if its plain JSDL decides that.
  std::string needs_besd;
};

struct Offer {
  Cluster* cluster = nullptr;
  std::string refusal;    // Why the cluster is passed over. Empty if it is not.
  bool is_plain = false;  // The service has only the standard's operations.
  Preview preview;
  bool has_inputs = false;  // Half of their bytes, or more.

  bool fits_now() const;
  // Such as "it fits now, and 25% is in use".
  std::string prospects() const;
};

// The best offer comes first, and those that are passed over come last.
std::vector<Offer> collect_offers(const ClusterList& clusters, const Enquiry& enquiry,
                                  Round::Patience patience = {});
// One line, for the offer that was taken.
std::string why_chosen(const Offer& chosen, const std::vector<Offer>& all);
void print_comparison(const std::vector<Offer>& offers, bool json);
// Why a service that is not besd cannot take the job, as far as the standard tells. Empty if it may.
std::string plain_refusal(const FilterReply& attributes, const std::string& jsdl);

}  // namespace besd
