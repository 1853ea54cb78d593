// An activity as a row of its table. The columns are those of activity_fields.h, in that order.
#pragma once

#include "service/core/store/connection.h"
#include "service/model/activity/activity.h"

namespace besd {

const Strings& activity_columns();
SqlValues activity_values(const Activity& activity);
Activity activity_in(const Rows& row);

// The id, and the fields that clients see.
const Strings& shown_activity_columns();
Activity shown_activity_in(const Rows& row);

}  // namespace besd
