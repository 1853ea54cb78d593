// The store's format, and how an older one is brought up to date.
#pragma once

#include <span>

#include "common/files.h"

namespace besd {

// Element N turns format N into format N + 1. A released element is never edited: add another.
std::span<const char* const> store_migrations();

// Makes the store if there is none, and migrates an old one in one transaction. A damaged
// store, or one from a newer version, is refused and left untouched.
void prepare_store(const Path& file, std::span<const char* const> migrations = store_migrations());
// Reads every page. Gives the first damage that it finds.
std::optional<std::string> find_damage(const Path& file);
// A consistent copy, also while the service runs.
void back_up_store(const Path& file, const Path& copy);

}  // namespace besd
