#include "service/protocols/auth/certificate_register.h"

#include "common/failure.h"
#include "common/record_file.h"

namespace besd {

namespace {

// The fields of each file's records, in order.
enum RegisterField { register_serial, register_role, register_subject, register_fields };
enum DatesField { dates_serial, dates_expiry, dates_fields };

IssuedCertificates certificates_in(const Records& records, const Path& file) {
  IssuedCertificates all;
  for (const Strings& record : records) {
    const auto role = from_name<Role>(record[register_role]);
    if (!role) fail("{}: {} is not a role", file.string(), in_quotes(record[register_role]));
    const std::string serial = upper(record[register_serial]);
    all.push_back({.serial = serial, .role = *role, .subject = record[register_subject]});
  }
  return all;
}

void add_dates(IssuedCertificates& all, const Path& file) {
  std::map<std::string, Strings> by_serial;
  for (const Strings& record : read_records(file, dates_fields)) by_serial[record[dates_serial]] = record;
  for (IssuedCertificate& one : all) {
    const auto found = by_serial.find(one.serial);
    if (found == by_serial.end()) continue;
    one.expires = parse_time(found->second[dates_expiry]);
  }
}

void mark_replaced(IssuedCertificates& all) {
  std::map<std::pair<std::string, Role>, std::optional<Time>> latest;
  for (const IssuedCertificate& one : all) {
    std::optional<Time>& time = latest[{one.subject, one.role}];
    time = std::max(time, one.expires);
  }
  for (IssuedCertificate& one : all)
    one.is_replaced = one.expires && one.expires < latest[{one.subject, one.role}];
}

}  // namespace

std::map<std::string, Role> CertificateRegister::roles() const {
  std::map<std::string, Role> roles;
  for (const IssuedCertificate& one : certificates_in(read_records(file_, register_fields), file_))
    roles[first_serial_of(one.serial)] = one.role;
  return roles;
}

IssuedCertificates CertificateRegister::list() const {
  IssuedCertificates all = certificates_in(read_records(file_, register_fields), file_);
  add_dates(all, dates_);
  mark_replaced(all);
  return all;
}

void CertificateRegister::change(const std::function<void(IssuedCertificates&)>& edit) const {
  change_records(file_, register_fields, [&](Records& records) {
    IssuedCertificates all = certificates_in(records, file_);
    add_dates(all, dates_);
    // The dates go first, and keep those that are being removed, so that no failure leaves one without.
    std::map<std::string, Strings> dates;
    const auto keep_dates = [&] {
      for (const IssuedCertificate& one : all) {
        if (one.expires) dates[one.serial] = {one.serial, format_time(*one.expires)};
      }
    };
    keep_dates();
    edit(all);
    keep_dates();
    Records date_records;
    for (const auto& [serial, record] : dates) date_records.push_back(record);
    write_records(dates_, date_records);

    records.clear();
    for (const IssuedCertificate& one : all) records.push_back({one.serial, name_of(one.role), one.subject});
  });
}

}  // namespace besd
