#include "client/listing.h"

#include "client/requests.h"

namespace besd {

namespace {

constexpr unsigned largest_page = 20'000;

void add_page(RemoteService& service, const std::string& terms, Listing& listing) {
  listing.add_page(service.activities_in_json(terms));
  service.note_scheduler(listing.scheduler);
}

}  // namespace

Listing find_page(RemoteService& service, const std::string& terms, unsigned limit) {
  Listing listing;
  add_page(service, terms + filter_term("limit", std::to_string(limit)), listing);
  return listing;
}

Listing find_all(RemoteService& service, const std::string& terms, const std::string& after) {
  Listing all;
  all.next_cursor = unless_empty(after);
  do {
    const std::string start = all.next_cursor ? filter_term("after", *all.next_cursor) : "";
    add_page(service, terms + filter_term("limit", std::to_string(largest_page)) + start, all);
  } while (all.next_cursor);
  all.matched_activities = all.activities.size();
  return all;
}

}  // namespace besd
