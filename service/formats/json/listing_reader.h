// Reads a listing of activities from the JSON of GET /api/v1/activities.
#pragma once

#include "service/model/filter/attributes.h"
#include "service/model/use/use_view.h"

namespace besd {

struct Listing : Attributes {
  std::vector<Activity> activities;
  std::map<ActivityId, JobWaste> wastes;

  // A later page adds its activities, and moves the cursors.
  void add_page(std::string_view json);
  Strings ids() const;
};

}  // namespace besd
