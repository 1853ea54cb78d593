// The tables [notices] and [idle_gpus] of besd.toml.
#pragma once

#include "common/settings_file.h"
#include "service/core/service/settings.h"

namespace besd {

// The rest of the settings must have been read.
void read_notice_settings(const SettingsTable& file, ServiceSettings& settings, bool has_scheduler);

}  // namespace besd
