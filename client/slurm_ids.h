// Every command takes Slurm's id for a job too, as "slurm:4711" or "slurm:4711_3".
#pragma once

#include "client/remote_service.h"

namespace besd {

// The activity's own id. Any other text is given back as it is. Throws if the service knows no such job.
std::string own_id(RemoteService& service, const std::string& id);
Strings own_ids(RemoteService& service, Strings ids);

}  // namespace besd
