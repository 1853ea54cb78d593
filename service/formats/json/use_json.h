// The JSON of a job's use and of totals, for the /api/v1 routes and "bes --json".
#pragma once

#include "common/json.h"
#include "service/model/use/notice.h"
#include "service/model/use/report.h"
#include "service/model/use/use_view.h"

namespace besd {

Json job_use_json(const JobUse& use);
Json waste_json(const JobWaste& waste);
Json report_json(const UseReport& report);
Json notices_json(const std::vector<NoticeMessage>& messages);

}  // namespace besd
