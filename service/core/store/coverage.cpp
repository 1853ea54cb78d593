// The periods for which the store has every job.
#include "service/core/store/connection.h"
#include "service/core/store/store.h"

namespace besd {

std::vector<Period> StoreReader::covered(Coverage kind) const {
  std::vector<Period> periods;
  Rows rows = connection().query("SELECT since, until FROM covered WHERE kind = ? ORDER BY since",
                                 {static_cast<int>(kind)});
  while (rows.next())
    periods.push_back({from_milliseconds(rows.number(0)), from_milliseconds(rows.number(1))});
  return periods;
}

std::optional<Time> StoreReader::accounting_settled() const {
  const std::int64_t time = connection().number("SELECT accounting_settled FROM service");
  if (time == 0) return std::nullopt;
  return from_milliseconds(time);
}

// The period joins all that it touches.
void StoreWriter::add_coverage(Coverage kind, Period period) {
  const std::string touching = " FROM covered WHERE kind = ?1 AND until >= ?2 AND since <= ?3";
  const SqlValues values{static_cast<int>(kind), to_milliseconds(period.since),
                         to_milliseconds(period.until)};
  const std::int64_t since = connection().number("SELECT min(?2, ifnull(min(since), ?2))" + touching, values);
  const std::int64_t until = connection().number("SELECT max(?3, ifnull(max(until), ?3))" + touching, values);
  connection().run("DELETE" + touching, values);
  connection().run("INSERT INTO covered VALUES (?, ?, ?)", {static_cast<int>(kind), since, until});
}

void StoreWriter::set_accounting_settled(Time time) {
  connection().run("UPDATE service SET accounting_settled = ?", {to_milliseconds(time)});
}

}  // namespace besd
