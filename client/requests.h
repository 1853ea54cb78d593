// These functions turn command-line options into filters. They do not contact the service.
#pragma once

#include "service/formats/xml/writing.h"

namespace besd {

struct ActivitySelection {
  Strings users;
  Strings owners;
  Strings owner_names;
  Strings states;
  Strings names;
  Strings projects;
  Strings partitions;
  Strings qualities_of_service;
  Strings nodes;
  Strings ids;
  Strings arrays;
  Strings mended_arrays;
  Strings data_ids;
  Strings submit_keys;
  Strings local_ids;
  Strings wasting;
  Strings searches;
  Strings files;
  std::string started;
  std::string since;
  std::string until;
  std::string basis = "submitted";
  bool mine = false;
};

// An xsd:dateTime. "2h" is two hours ago, and a date alone is its midnight. A time with no zone is local.
std::string moment(const std::string& text);
// One parameter of the JSON route of activities, with an '&' in front, so that terms can be joined.
std::string filter_term(std::string_view parameter, std::string_view value);
std::string activity_terms(const ActivitySelection& selection);
// Terms that select at least the given ids.
std::string id_terms(const Strings& ids);
std::string advanced_filter(std::string_view terms);
// The same terms as activity_terms() gives, as an hpcp-af:AdvancedFilter. Empty if there are none.
std::string as_advanced_filter(const ActivitySelection& selection);

}  // namespace besd
