#include "service/core/tokens/token_file.h"

#include <algorithm>

#include "common/bytes.h"
#include "common/failure.h"
#include "common/record_file.h"

namespace besd {

namespace {

// The fields of a record, in order.
enum TokenField {
  hash_field,
  id_field,
  kind_field,
  owner_field,
  name_field,
  created_field,
  expires_field,
  rights_field,
  evidence_field,
  token_fields
};

constexpr const char* read_only_rights = "read-only";
constexpr const char* full_rights = "all";

Strings record_of(const std::string& hash, const StoredToken& stored) {
  const AccessToken& token = stored.token;
  return {hash,
          token.id,
          name_of(token.owner.kind),
          token.owner.name,
          token.name,
          std::to_string(to_milliseconds(token.created)),
          std::to_string(to_milliseconds(token.expires)),
          token.is_read_only ? read_only_rights : full_rights,
          stored.evidence};
}

}  // namespace

StoredToken token_in(const Strings& record, const Path& file) {
  if (record.size() != token_fields) fail("{}: a line is damaged; remove it", file.string());
  const auto kind = from_name<Owner::Kind>(record[kind_field]);
  const auto created = parse_number<std::int64_t>(record[created_field]);
  const auto expires = parse_number<std::int64_t>(record[expires_field]);
  if (!kind || !created || !expires)
    fail("{}: the line of the token {} is damaged; remove it", file.string(), in_quotes(record[id_field]));
  const AccessToken token{.id = record[id_field],
                          .name = record[name_field],
                          .owner = {*kind, record[owner_field]},
                          .created = from_milliseconds(*created),
                          .expires = from_milliseconds(*expires),
                          .is_read_only = record[rights_field] != full_rights};
  return {token, record[evidence_field]};
}

TokenFile::TokenFile(const Path& state, const char* name) : file_(state / name) {
  ByHash tokens;
  for (const Strings& record : read_records(file_, token_fields))
    tokens[record[hash_field]] = std::make_shared<const StoredToken>(token_in(record, file_));
  tokens_ = std::make_shared<const ByHash>(std::move(tokens));
}

std::shared_ptr<const TokenFile::ByHash> TokenFile::current() const {
  const std::lock_guard lock(mutex_);
  return tokens_;
}

std::shared_ptr<const StoredToken> TokenFile::find(std::string_view secret) const {
  const auto tokens = current();
  const auto found = tokens->find(sha256_hex(secret));
  return found != tokens->end() ? found->second : nullptr;
}

std::shared_ptr<const StoredToken> TokenFile::with_id(const std::string& id) const {
  const auto tokens = current();
  const auto found =
      std::ranges::find_if(*tokens, [&](const auto& entry) { return entry.second->token.id == id; });
  return found != tokens->end() ? found->second : nullptr;
}

std::optional<std::string> TokenFile::hash_starting_with(const std::string& start) const {
  const auto tokens = current();
  const auto found = tokens->lower_bound(start);
  if (found == tokens->end() || !found->first.starts_with(start)) return std::nullopt;
  return found->first;
}

std::vector<AccessToken> TokenFile::unexpired() const {
  const auto tokens = current();
  const Time now = current_time();
  std::vector<AccessToken> found;
  for (const auto& [hash, stored] : *tokens) {
    if (stored->token.expires > now) found.push_back(stored->token);
  }
  std::ranges::sort(found, {}, &AccessToken::created);
  return found;
}

std::optional<std::string> TokenFile::add(const StoredToken& stored, size_t most) {
  std::optional<std::string> secret;
  change([&](ByHash& tokens) {
    const auto has_same_owner = [&](const auto& entry) {
      return entry.second->token.owner == stored.token.owner;
    };
    // Expired ones go only to make room, so that a clock which jumps forwards and back deletes none.
    const auto is_full = [&] {
      return std::cmp_greater_equal(std::ranges::count_if(tokens, has_same_owner), most);
    };
    const auto is_spent = [&](const auto& entry) {
      return has_same_owner(entry) && entry.second->token.expires <= stored.token.created;
    };
    if (is_full()) std::erase_if(tokens, is_spent);
    if (is_full()) return;
    secret = fmt::format("{}{}_{}{}", token_prefix, stored.token.id, random_token(), random_token());
    tokens[sha256_hex(*secret)] = std::make_shared<const StoredToken>(stored);
  });
  return secret;
}

void TokenFile::remove(const std::string& id) {
  remove_where([&](const AccessToken& token) { return token.id == id; });
}

void TokenFile::remove_where(const std::function<bool(const AccessToken&)>& is_unwanted) {
  change([&](ByHash& tokens) {
    std::erase_if(tokens, [&](const auto& entry) { return is_unwanted(entry.second->token); });
  });
}

void TokenFile::change(const std::function<void(ByHash&)>& edit) {
  const std::lock_guard changing(change_mutex_);
  ByHash tokens = *current();
  edit(tokens);
  Records records;
  for (const auto& [hash, stored] : tokens) records.push_back(record_of(hash, *stored));
  write_records(file_, records);
  const std::lock_guard lock(mutex_);
  tokens_ = std::make_shared<const ByHash>(std::move(tokens));
}

}  // namespace besd
