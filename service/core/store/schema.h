// The store's format, and how an older store is brought up to date.
#pragma once

#include <span>

#include "common/files.h"

namespace besd {

class Connection;

// Element N turns format N into format N + 1. A released element is never edited: add another element.
std::span<const char* const> store_migrations();

// Throws if the file is no store.
size_t format_of_store(const Path& file);

// In one transaction.
void migrate(Connection& connection, std::span<const char* const> migrations, size_t from);

// Makes the store if there is none. An old store is copied to FILE.format-N, and then migrated. A damaged
// store, or a store from a newer version, is refused and left untouched.
void prepare_store(const Path& file, std::span<const char* const> migrations = store_migrations());
// Throws unless the file is a whole store, in a format that this release reads.
void require_usable_store(const Path& file);
// Reads every page. Gives the first damage found.
std::optional<std::string> find_damage(const Path& file);
// A consistent copy, also while the service runs. The copy has no epoch, and gets a new epoch when opened.
void back_up_store(const Path& file, const Path& copy);

}  // namespace besd
