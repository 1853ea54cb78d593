#include "service/core/store/activity_row.h"

#include "common/failure.h"
#include "service/core/store/codes.h"
#include "service/model/activity/activity_fields.h"

namespace besd {

namespace {

template <class T>
concept Coded = std::is_enum_v<T>;

// How each type of field is stored. Empty text and an unknown value are NULL.
SqlValue to_sql(const std::string& text) { return or_null(text); }
SqlValue to_sql(const Owner& owner) { return owner.key(); }
SqlValue to_sql(Time time) { return to_milliseconds(time); }
SqlValue to_sql(Duration length) { return length.count(); }
SqlValue to_sql(Coded auto value) { return stored_code(value); }
SqlValue to_sql(std::integral auto number) { return static_cast<std::int64_t>(number); }
template <class T>
SqlValue to_sql(const std::optional<T>& value) {
  return value ? to_sql(*value) : SqlValue();
}

void from_sql(const Rows& row, int column, std::string& text) { text = row.text(column); }
void from_sql(const Rows& row, int column, Owner& owner) { owner = Owner::from_key(row.text(column)); }
void from_sql(const Rows& row, int column, Time& time) { time = from_milliseconds(row.number(column)); }
void from_sql(const Rows& row, int column, Duration& length) { length = Duration(row.number(column)); }
template <Coded Enum>
void from_sql(const Rows& row, int column, Enum& value) {
  const std::int64_t code = row.number(column);
  for (size_t index = 0; index < names_of<Enum>.size(); ++index) {
    value = static_cast<Enum>(index);
    if (stored_code(value) == code) return;
  }
  fail("the store holds the unknown code {} in the column {}", code, row.name_of(column));
}
template <std::integral Number>
void from_sql(const Rows& row, int column, Number& number) {
  number = static_cast<Number>(row.number(column));
}
template <class T>
void from_sql(const Rows& row, int column, std::optional<T>& value) {
  if (!row.is_null(column)) from_sql(row, column, value.emplace());
}

template <class Visit>
void for_each_stored_field(Visit visit) {
  for_each_row(activity_fields, [&](const auto& field) {
    if (field.column != nullptr) visit(field);
  });
}

template <class Visit>
void for_each_shown_field(Visit visit) {
  for_each_public_field([&](const auto& field) {
    if (field.column != nullptr) visit(field);
  });
}

}  // namespace

const Strings& activity_columns() {
  static const Strings columns = [] {
    Strings names;
    for_each_stored_field([&](const auto& field) { names.emplace_back(field.column); });
    return names;
  }();
  return columns;
}

SqlValues activity_values(const Activity& activity) {
  SqlValues values;
  values.reserve(row_count(activity_fields));
  for_each_stored_field([&](const auto& field) { values.push_back(to_sql(field.of(activity))); });
  return values;
}

Activity activity_in(const Rows& row) {
  Activity activity;
  int column = 0;
  for_each_stored_field([&](const auto& field) {
    from_sql(row, column, field.of(activity));
    ++column;
  });
  return activity;
}

const Strings& shown_activity_columns() {
  static const Strings columns = [] {
    Strings names{"id"};
    for_each_shown_field([&](const auto& field) { names.emplace_back(field.column); });
    return names;
  }();
  return columns;
}

Activity shown_activity_in(const Rows& row) {
  Activity activity{.id = row.number(0)};
  int column = 0;
  for_each_shown_field([&](const auto& field) { from_sql(row, ++column, field.of(activity)); });
  return activity;
}

}  // namespace besd
